"""What was mapped, in words, in JSON and in one image."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.mapping.surface import Key, Surface
from aquamds_ros.mapping.volume import TILE

FORMAT_VERSION = 1
_WIDTH, _MOST_HEIGHT = 1400, 900  # pixels of the sheet, and of one panel
_PAPER, _INK, _PATH = (255, 255, 255), (20, 20, 20), (255, 60, 30)
_LINE, _MARGIN = 26, 20
_FONT = cv2.FONT_HERSHEY_SIMPLEX


@dataclass(frozen=True)
class MapReport:
    """Lengths are in metres if `in_metres`, and otherwise in the camera's median distance."""

    folder: str
    first: str  # the names of its first and last views
    last: str
    frames: int
    views: int
    in_metres: bool
    scale_source: str  # or why there is none
    scale_error: float | None  # one standard deviation, as a share
    path_length: float
    area: float
    surface_area: float
    rugosity: float
    resolution: float  # of the mesh and the elevation
    confirmed_share: float
    vertical: str
    lens: str
    bridges: int  # views that overlap too little, and were placed by taking the ground as flat
    repetitive: bool
    reprojection_error: float  # pixels of the input

    def lines(self) -> list[str]:
        unit = "m" if self.in_metres else "units"
        scale = f"NOT IN METRES: {self.scale_source}"
        if self.in_metres:
            scale = f"Scale from {self.scale_source}, expected error {self.scale_error:.1%}"
        lines = [
            f"{self.frames} frames, {self.first} to {self.last}; "
            f"path {self.path_length:.1f} {unit}, area {self.area:.2f} square {unit}, "
            f"rugosity {self.rugosity:.2f} at {self.resolution:.2g} {unit}",
            scale,
            f"Lens: {self.lens}",
            f"Up is {self.vertical}; two views agree on {self.confirmed_share:.0%} of the surface",
        ]
        if self.bridges:
            lines.append(f"{self.bridges} views overlap little, and rest on the ground being flat")
        if self.repetitive:
            lines.append("CHECK THE MAP: the scene has a repeating pattern, which can bend it")
        return lines


def draw_sheet(
    surface: Surface, path: Floats, factor: float, report: MapReport, notes: list[str]
) -> Bytes:
    """The mosaic with the path, the shaded elevation, and the report. `path` is in the model."""
    low, high = np.min(surface.keys, 0), np.max(surface.keys, 0) + 1
    side = int(np.clip(_WIDTH * 1.3 // (high - low).max(), 2, TILE * surface.zoom))

    def overview(tile: Callable[[Key], Floats], *channels: int) -> Floats:
        width, height = (high - low) * side
        canvas = np.full(
            (height, width, *channels), 0 if channels else np.nan, "u1" if channels else "f4"
        )
        for key in surface.keys:
            x, y = (key - low) * side
            shrinking = cv2.INTER_AREA if channels else cv2.INTER_LINEAR
            canvas[y : y + side, x : x + side] = cv2.resize(
                tile(key), (side, side), interpolation=shrinking
            )
        return canvas[::-1]

    pixel = surface.voxel * TILE / side
    rgba, heights = overview(surface.mosaic, 4), overview(surface.heights) * surface.voxel
    mosaic = cv2.add(rgba[..., :3], cv2.cvtColor(255 - rgba[..., 3], cv2.COLOR_GRAY2RGB))
    relief = _shaded(heights, pixel)
    track = (path[:, :2] / pixel - low * side) * (1, -1) + (0, len(mosaic))
    left, top, width, height = cv2.boundingRect(rgba[..., 3].copy())
    corner = np.minimum((left, top), track.min(0)) - 0.01 * width
    extent = np.maximum((left + width, top + height), track.max(0)) + 0.01 * width - corner
    side_by_side = extent[0] < 1.6 * extent[1]
    zoom = min((_WIDTH - 2 * _MARGIN) / (1 + side_by_side) / extent[0], _MOST_HEIGHT / extent[1])
    move = np.column_stack([np.eye(2), -corner]) * zoom
    size = (extent * zoom).astype(int).tolist()
    panels = [
        cv2.warpAffine(cv2.GaussianBlur(image, (0, 0), 0.35 / zoom), move, size, borderValue=_PAPER)
        for image in (mosaic, relief)
    ]
    points = np.rint((track - corner) * zoom).astype(np.int32)
    cv2.polylines(panels[0], [points], False, _PATH, 2, cv2.LINE_AA)
    cv2.circle(panels[0], points[0].tolist(), 6, _PATH, -1, cv2.LINE_AA)
    unit = "m" if report.in_metres else "units"
    span = np.ptp(_span(heights)) * factor
    lines = [f"Elevation spans {span:.2f} {unit}, from blue to yellow", *report.lines(), *notes]
    images = np.hstack(panels) if side_by_side else np.vstack(panels)
    return _captioned(images, lines, pixel * factor / zoom, unit)


def _span(heights: Floats) -> list[float]:
    known = heights[np.isfinite(heights)]
    return list(map(float, np.percentile(known[:: len(known) // 50_000 + 1], (1, 99))))


def _shaded(heights: Floats, pixel: float) -> Bytes:
    low, high = _span(heights)
    levels = np.nan_to_num((heights - low) / (high - low + 1e-12) * 255).clip(0, 255)
    colours = cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1]
    south, east = np.nan_to_num(np.gradient(heights)) / np.float32(pixel)
    light = (1 + 0.7 * (east + south)) / np.sqrt(1 + east**2 + south**2)  # from the top left
    shaded = ((colours + np.float32(30)) * (0.25 + 0.7 * light.clip(0))[..., None]).clip(0, 255)
    return np.where(np.isfinite(heights)[..., None], shaded, 255).astype(np.uint8)


def _captioned(image: Bytes, lines: list[str], pixel: float, unit: str) -> Bytes:
    lines = [part for line in lines for part in textwrap.wrap(line, 125)]
    below, right = _LINE * (len(lines) + 2), _WIDTH - _MARGIN - image.shape[1]
    sheet = cv2.copyMakeBorder(
        image, _MARGIN, below, _MARGIN, right, cv2.BORDER_CONSTANT, value=_PAPER
    )
    y, bar = len(image) + _MARGIN + _LINE // 2, 10 ** np.floor(np.log10(pixel * _WIDTH / 3))
    end = _MARGIN + round(bar / pixel)
    cv2.line(sheet, (_MARGIN, y), (end, y), _INK, 3)
    cv2.putText(sheet, f"{bar:g} {unit}", (end + 10, y + 6), _FONT, 0.6, _INK, 1, cv2.LINE_AA)
    for row, line in enumerate(lines, 1):
        cv2.putText(sheet, line, (_MARGIN, y + 6 + row * _LINE), _FONT, 0.6, _INK, 1, cv2.LINE_AA)
    return sheet
