"""Whether the motion contradicts the calibration."""

import numpy as np

from aquamds_ros.core.arrays import Floats

_MEMORY = 0.95  # the weight that the evidence keeps from one keyframe to the next
_FEWEST_KEYFRAMES = 6
_PROBATION = 60  # keyframes for which a fault holds, as not every motion shows it
_SURE = 4  # standard deviations
_LIMITS = np.array([0.1, 0.03])  # of the focal length's error, and of the distortion's at the edge
_FAULTS = (
    "the camera's motion contradicts the calibration's focal length; calibrate under water",
    "the camera's motion contradicts the calibration's distortion; calibrate under water",
)


class LensCheck:
    """Estimates the errors f and k in `true ray = ray (1 + f + k r^2)`, but does not apply them."""

    def __init__(self) -> None:
        self._evidence, self._weight, self._count = np.zeros((2, 3)), 0.0, 0
        self.fault, self._faulted = "", 0

    def add(self, evidence: Floats, edge: float) -> None:
        """Take one adjustment's normal equations for (f, k), 2 x 3. `edge` is r^2 at the edge."""
        self._evidence = _MEMORY * self._evidence + evidence
        self._weight, self._count = _MEMORY * self._weight + 1, self._count + 1
        mean = self._evidence / self._weight  # windows overlap, so they count as one
        covariance = np.linalg.inv(mean[:, :2] + np.eye(2))
        excess = np.abs(covariance @ mean[:, 2]) - _SURE * np.sqrt(np.abs(covariance.diagonal()))
        wrong = (excess * (1, edge) > _LIMITS) & (self._count >= _FEWEST_KEYFRAMES)
        if wrong.any():
            self.fault, self._faulted = _FAULTS[wrong.argmax()], self._count
        elif self._count - self._faulted > _PROBATION:
            self.fault = ""
