"""Whether a beam points where it is said to, judged by the relief of the ground that it crosses."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.pose import Pose
from aquamds_ros.odometry.state import OdometryState
from aquamds_ros.scale import ranging
from aquamds_ros.scale.measurements import Beam
from aquamds_ros.scale.visual_path import VisualPath

_TILTS = 0, -30, -20, -10, 10, 20, 30  # degrees by which the camera's tilt may be wrong
_TURNS = [Pose.from_rotation_vector((math.radians(tilt), 0, 0)) for tilt in _TILTS]
_SPACING = 0.06  # scene depths of travel between the readings that are kept
_FEWEST, _MOST = 12, 40  # of those
_LEAST_TILT = 20  # degrees; a smaller error does little harm, and a sounder's lag looks the same
_LEAST_SCATTER = 0.05  # of log scale, as mounted
_CLEARLY, _HARDLY = 2.0, 1.2  # the gains at which a contradiction begins, and ends


class AimCheck:
    """With the right mounting, every reading gives the same scale. Flat ground cannot tell."""

    def __init__(self, source: str) -> None:
        self.source, self.contradiction = source, ""
        self.scatter = 0.0  # of the recent readings' log scales
        self._log_scales: deque[list[float]] = deque(maxlen=_MOST)  # for each of _TILTS
        self._place: Floats | None = None

    def add(
        self, beam: Beam, world_from_camera: Pose, odometry: OdometryState, path: VisualPath
    ) -> None:
        place = world_from_camera.translation
        if (
            self._place is not None
            and math.dist(place, self._place) < _SPACING * odometry.scene_depth
        ):
            return
        self._place = place
        beams = [
            replace(beam, direction=turn.rotate(beam.direction), origin=turn.rotate(beam.origin))
            for turn in _TURNS
        ]
        found = ranging.remembered(beams, odometry.landmarks, world_from_camera, path)
        if found[0]:
            self._log_scales.append([one.log_scale if one else math.nan for one in found])
            if len(self._log_scales) >= _FEWEST // 2:
                self._judge()

    def _judge(self) -> None:
        mounted, *others = np.array(self._log_scales).T
        self.scatter = _scatter(mounted)
        gain, best = 0.0, 0  # by what factor the best tilt lowers the scatter
        for tilt, tilted in zip(_TILTS[1:], others, strict=True):
            if (both := np.isfinite(tilted)).sum() >= _FEWEST:
                ratio = _scatter(mounted[both]) / (_scatter(tilted[both]) + 1e-3)
                gain, best = max((gain, best), (ratio, tilt))
        if gain > _CLEARLY and abs(best) >= _LEAST_TILT and self.scatter > _LEAST_SCATTER:
            self.contradiction = (
                f"{self.source} would fit the ground if the camera were tilted about {abs(best)} "
                f"degrees further {'down' if best > 0 else 'up'}; check its mounting and its lag"
            )
        elif gain < _HARDLY:
            self.contradiction = ""


def _scatter(values: Floats) -> float:
    """The mean distance from the median, without the worst tenth, which may be false echoes."""
    distances = np.sort(np.abs(values - np.median(values)))
    return float(distances[: len(values) * 9 // 10].mean())
