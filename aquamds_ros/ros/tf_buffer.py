"""A small tf tree. tf2 itself is absent offline, and both paths must give the same answers."""

from collections import deque
from typing import Any

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats

_KEPT = 400  # samples for each moving frame
_NEAR_ENOUGH = 1.0  # seconds


def seconds_of(header: Any) -> float:
    return header.stamp.sec + header.stamp.nanosec * 1e-9


def matrix_of(transform: Any) -> Floats:
    q, t = transform.rotation, transform.translation
    axis = np.array([q.x, q.y, q.z], np.float64)
    sine = float(np.linalg.norm(axis))
    matrix = np.eye(4)
    matrix[:3, :3] = cv2.Rodrigues(axis * 2 * np.arctan2(sine, q.w) / (sine or 1))[0]
    matrix[:3, 3] = t.x, t.y, t.z
    return matrix


class TfBuffer:
    def __init__(self) -> None:
        # For each child frame: its parent, and its transforms with their times (None if static).
        self._links: dict[str, tuple[str, deque[tuple[float | None, Any]]]] = {}

    def add(self, message: Any, static: bool) -> None:
        for stamped in message.transforms:
            child, parent = stamped.child_frame_id.lstrip("/"), stamped.header.frame_id.lstrip("/")
            if static or self._links.get(child, ("",))[0] != parent:
                self._links[child] = parent, deque(maxlen=_KEPT)
            self._links[child][1].append(
                (None if static else seconds_of(stamped.header), stamped.transform)
            )

    def look_up(self, target: str, source: str, time: float) -> Floats | None:
        """The 4 x 4 matrix that takes points in `source` to `target`, if the two are joined."""
        from_source = self._ancestors(source.lstrip("/"), time)
        for frame, from_target in self._ancestors(target.lstrip("/"), time).items():
            if frame in from_source:
                return np.linalg.inv(from_target) @ from_source[frame]
        return None

    def _ancestors(self, frame: str, time: float) -> dict[str, Floats]:
        found = {frame: np.eye(4)}
        while frame in self._links and self._links[frame][0] not in found:
            parent, samples = self._links[frame]
            when, transform = min(samples, key=lambda sample: abs((sample[0] or time) - time))
            if abs((when or time) - time) > _NEAR_ENOUGH:
                break
            found[parent] = matrix_of(transform) @ found[frame]
            frame = parent
        return found
