"""Surface normals from a depth map."""

from functools import lru_cache

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats, Size, size_of
from aquamds_ros.core.camera import Camera


def blend_normals(camera: Camera, log_depth: Floats, others: Floats, share: Floats) -> Floats:
    """Unit normals that are the depth's own by `share`, 0 to 1, and otherwise `others`."""
    smooth = cv2.GaussianBlur(log_depth, (7, 7), 0)
    across, down = _gradient(smooth)
    normals = [
        by_across * across + by_down * down
        for by_across, by_down in _chain_rule(camera, size_of(smooth))
    ]
    normals[2] -= 1
    weight = share / _length(normals)
    normals = [
        own * weight + other * (1 - share)
        for own, other in zip(normals, cv2.split(others), strict=True)
    ]
    length = _length(normals)
    return cv2.merge([part / length for part in normals])


def _length(parts: list[Floats]) -> Floats:
    return np.sqrt(parts[0] ** 2 + parts[1] ** 2 + parts[2] ** 2 + np.float32(1e-12))


def _gradient(values: Floats) -> tuple[Floats, Floats]:
    across, down = (
        cv2.Sobel(values, -1, x, 1 - x, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
        for x in (1, 0)
    )
    return across, down


@lru_cache(maxsize=4)
def _chain_rule(camera: Camera, size: Size) -> Floats:
    """3 x 2 x h x w: from log depth's gradient in pixels to a normal plus (0, 0, 1).

    With g the gradient over the ray (u, v), the normal lies along (g, -1 - g . (u, v)).
    """
    u, v = cv2.split(camera.rays(size))
    (u_x, u_y), (v_x, v_y) = _gradient(u), _gradient(v)
    determinant = u_x * v_y - u_y * v_x
    determinant[np.abs(determinant) < 1e-12] = np.inf
    by_u, by_v = np.array([v_y, -v_x]) / determinant, np.array([-u_y, u_x]) / determinant
    return np.array([by_u, by_v, -u * by_u - v * by_v])
