"""Comparing two back ends, so that a silently wrong engine or export is never used."""

from collections.abc import Iterator

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Size
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.errors import BackendError
from aquamds_ros.inference.model import COLOUR_SIZE, MAP_SIZE, WORK_SIZE, Geometry, Restoration
from aquamds_ros.inference.protocol import Backend
from aquamds_ros.inference.restoration import restore

# The largest mean difference allowed in any one tile, in each output's UNITS.
TOLERANCES = {"fp32": 0.01, "fp16": 0.03}
# Depth is compared as its logarithm. Snow is sparse, so `behind` differs little from the frame.
UNITS = {"enhanced": 255, "behind": 64, "margin": 255, "offset": 255}
TILES = (8, 6)  # any ninth of the frame holds a whole one
# Shrinking on a GPU rounds differently, and a network answers to that as it does to noise.
_WHOLE_PATH_TOLERANCE = 0.1
_FLAKES = 1500


def probe(size: Size = WORK_SIZE) -> tuple[Bytes, Floats]:
    """A frame like a rough floor that fades into blue water, and its rays."""
    rng = np.random.default_rng(0)
    floor = sum(cv2.resize(rng.random((n, n), np.float32), size) for n in (6, 20, 60, 200)) / 4
    near = np.linspace(-0.3, 1, size[1]).clip(0)[:, None, None]
    rgb = np.atleast_3d(floor) * near * (130, 300, 270) + (1 - near) * (10, 90, 130)
    return rgb.clip(0, 255).astype(np.uint8), Camera.from_field_of_view(*size).rays(MAP_SIZE)


def snowy_probe(size: Size = WORK_SIZE) -> Bytes:
    rng = np.random.default_rng(1)
    flakes = np.zeros(WORK_SIZE[::-1], np.float32)
    flakes.flat[rng.choice(flakes.size, _FLAKES)] = rng.uniform(400, 1200, _FLAKES)
    flakes = cv2.resize(cv2.GaussianBlur(flakes, (0, 0), 1), size)
    return (probe(size)[0] + flakes[..., None]).clip(0, 255).astype(np.uint8)


def _drawn_restoration() -> Restoration:
    """One in which every term matters everywhere, which no model's answer can promise."""
    rng = np.random.default_rng(2)

    def smooth(size: Size, channels: int, low: float, high: float) -> Floats:
        return cv2.resize(rng.uniform(low, high, (9, 12, channels)).astype(np.float32), size)

    return Restoration(
        behind=smooth(MAP_SIZE, 3, 20, 90).astype(np.uint8),
        margin=smooth(WORK_SIZE, 1, 30, 90).astype(np.uint8),
        mix=np.array([[0.6, 0.5, -0.1], [0.3, 0.8, -0.2], [-0.2, 0.3, 0.8]], np.float32),
        gain=smooth(COLOUR_SIZE, 3, 1.2, 1.6),
        offset=smooth(COLOUR_SIZE, 3, 10, 40),
    )


def _named(image: Bytes | Restoration, maps: Geometry) -> dict[str, Floats]:
    first = image._asdict() if isinstance(image, Restoration) else {"enhanced": image}
    with np.errstate(all="ignore"):
        return {**first, **maps._asdict(), "depth": np.log(maps.depth)}


def _difference(ours: Floats, theirs: Floats, tiles: Size) -> float:
    """The mean absolute difference in the worst tile; NaN if the two cannot be compared."""
    if ours.shape != theirs.shape:
        return np.nan
    difference = np.abs(ours.astype(np.float32) - theirs)
    if len(difference) < tiles[1]:  # the colour mix
        return float(difference.max())
    return float(cv2.resize(difference, tiles, interpolation=cv2.INTER_AREA).max())


def differences(
    candidate: Backend, reference: Backend, precision: str
) -> Iterator[tuple[str, str, float, float]]:
    """For each case and output: their names, the difference, and the most that is allowed."""
    tolerance, rays, seabed = TOLERANCES[precision], probe()[1], snowy_probe()

    def compared(
        case: str, answers: list[dict[str, Floats]], allowed: float, tiles: Size = TILES
    ) -> Iterator[tuple[str, str, float, float]]:
        ours, theirs = answers
        for name in ours:
            difference = _difference(ours[name], theirs[name], tiles) / UNITS.get(name, 1)
            yield case, name, difference, allowed

    # Between the first two, every part of the frame shows both a surface and open water.
    for case, image, tiles in (
        ("a seabed", seabed, TILES),
        ("a seabed upside down", seabed[::-1].copy(), TILES),
        ("a black frame", np.zeros_like(seabed), (1, 1)),
        ("a white frame", np.full_like(seabed, 255), (1, 1)),
    ):
        answers = [_named(*backend.infer(image, rays)) for backend in (candidate, reference)]
        yield from compared(case, answers, tolerance, tiles)
    restoration = _drawn_restoration()
    for size in ((640, 480), (1280, 720)):
        noise = np.random.default_rng(3).integers(0, 256, (*size[::-1], 3), np.uint8)
        answers = [{"enhanced": way(noise, restoration)} for way in (candidate.restore, restore)]
        yield from compared("restoring {} x {}".format(*size), answers, TOLERANCES["fp32"])
        frame = snowy_probe(size)
        answers = [_named(*backend(frame, rays, True)) for backend in (candidate, reference)]
        case = "a frame of {} x {}".format(*size)
        yield from compared(case, answers, _WHOLE_PATH_TOLERANCE)
        yield from compared(case, answers, TOLERANCES["fp16"], (1, 1))


def check_agreement(candidate: Backend, reference: Backend, precision: str) -> None:
    for case, name, difference, allowed in differences(candidate, reference, precision):
        if not difference <= allowed:
            raise BackendError(
                f"{candidate.name} disagrees with {reference.name} on {case}: "
                f"`{name}` differs by {difference:.3g}, where {allowed} is allowed"
            )
