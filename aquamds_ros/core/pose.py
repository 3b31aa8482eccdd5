"""Rigid transforms. Name each one `target_from_source`, so that a chain checks itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, Vector


@dataclass(frozen=True, eq=False)
class Pose:
    """Takes points in a source frame to a target frame: `rotation @ point + translation`.

    `world_from_camera = world_from_body @ body_from_camera` is the camera's pose in the world,
    and its translation is where the camera is. `Pose()` is the identity. Everything is float64.
    """

    rotation: Floats = field(default_factory=lambda: np.eye(3))
    translation: Floats = field(default_factory=lambda: np.zeros(3))

    def __post_init__(self) -> None:
        object.__setattr__(self, "rotation", np.array(self.rotation, np.float64).reshape(3, 3))
        object.__setattr__(self, "translation", np.array(self.translation, np.float64).reshape(3))

    @classmethod
    def from_matrix(cls, matrix: Floats) -> "Pose":
        """From a 4 x 4 or 3 x 4 matrix."""
        return cls(matrix[:3, :3], matrix[:3, 3])

    @classmethod
    def from_rotation_vector(cls, vector: Vector, translation: Vector = (0, 0, 0)) -> "Pose":
        """The vector is the axis times the angle in radians, as OpenCV's `rvec`."""
        return cls(cv2.Rodrigues(np.array(vector, np.float64))[0], np.asarray(translation))

    @classmethod
    def from_quaternion(cls, xyzw: Vector, translation: Vector = (0, 0, 0)) -> "Pose":
        """The quaternion may have any length. All zeros, as in an unset message, is no rotation."""
        axis = np.array(xyzw[:3], np.float64)
        sine = float(np.linalg.norm(axis))
        angle = 2 * np.arctan2(sine, xyzw[3])
        return cls.from_rotation_vector(axis * angle / (sine or 1), translation)

    @property
    def matrix(self) -> Floats:
        """4 x 4."""
        return np.block([[self.rotation, self.translation[:, None]], [np.eye(4)[3]]])

    @property
    def quaternion(self) -> Sequence[float]:
        """Unit (x, y, z, w), with w >= 0."""
        r = self.rotation
        trace = r.trace()
        skew = np.array([[r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1]]])
        # This is 4 q q^T. Its largest row is q up to a factor, and precise at every angle.
        outer = np.block([[r + r.T + (1 - trace) * np.eye(3), skew.T], [skew, 1 + trace]])
        row = outer[outer.diagonal().argmax()]
        return tuple((row / np.copysign(np.linalg.norm(row), row[3])).tolist())

    @property
    def rotation_vector(self) -> Floats:
        """cv2.Rodrigues would round an angle under 1e-5 to zero."""
        *axis, w = self.quaternion
        sine = float(np.linalg.norm(axis))
        return np.array(axis) * 2 * np.arctan2(sine, w) / (sine or 1)

    def inverse(self) -> "Pose":
        return Pose(self.rotation.T, -self.rotation.T @ self.translation)

    def __matmul__(self, other: "Pose") -> "Pose":
        return Pose(self.rotation @ other.rotation, self.transform(other.translation))

    def transform(self, points: Vector) -> Floats:
        """One point, or any array of them with x, y and z last."""
        return self.rotate(points) + self.translation

    def rotate(self, directions: Vector) -> Floats:
        return np.asarray(directions) @ self.rotation.T

    def scaled(self, factor: float) -> "Pose":
        """The same pose in another unit of length."""
        return Pose(self.rotation, self.translation * factor)

    def interpolate(self, other: "Pose", share: float) -> "Pose":
        """Slerp and a straight line, from this pose at 0 to `other` at 1, or beyond them."""
        turn = Pose.from_rotation_vector(share * (self.inverse() @ other).rotation_vector)
        step = other.translation - self.translation
        return Pose(self.rotation @ turn.rotation, self.translation + share * step)
