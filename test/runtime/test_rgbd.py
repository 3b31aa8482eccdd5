"""The RGB-D triple, for each lens model."""

import cv2
import numpy as np
import pytest

from aquamds_ros import Camera
from aquamds_ros.depth import rgbd

LENSES = {
    "pinhole": Camera(1920, 1080, 1200, 1200, 950, 560),
    "barrel": Camera(1280, 720, 800, 800, 650, 350, (-0.25, 0.06, 0.001, 0, 0)),
    "flat port": Camera(1280, 720, 900, 900, 640, 360, (0.3, 0.2, 0, 0, 0)),
    "fisheye": Camera(640, 512, 410, 410, 320, 250, (-0.06, 0.003, 0, 0), "equidistant"),
    "anamorphic": Camera(720, 576, 450, 640, 360, 288),
}


def slope(rays):
    return (2 / (1 + 0.4 * rays[..., 0] + 0.3 * rays[..., 1])).astype(np.float32)


@pytest.mark.parametrize("camera", LENSES.values(), ids=LENSES)
def test_colour_and_depth_lie_where_the_pinhole_camera_says(camera):
    pinhole = rgbd.rectified_camera(camera, 640)
    assert pinhole.fx == pinhole.fy and not any(pinhole.distortion) and pinhole.width == 640
    point, rgb = np.array([[0.4, -0.2, 1.0]]), np.zeros((camera.height, camera.width, 3), np.uint8)
    cv2.circle(rgb, np.rint(camera.project(point)[0]).astype(int).tolist(), 8, (255,) * 3, -1)
    image = rgbd.rectified_image(rgb, camera, pinhole)
    spot = np.argwhere(image[..., 0] > 127).mean(0)[::-1]
    assert spot == pytest.approx(pinhole.project(point)[0], abs=1)
    depth = rgbd.rectified_depth(slope(camera.rays((256, 192))), camera, pinhole)
    assert depth.shape == image.shape[:2] and depth.dtype == np.float32
    assert np.isfinite(depth).all()
    assert np.max(np.abs(depth / slope(pinhole.rays(pinhole.size)) - 1)) < 0.005


def test_no_depth_is_made_up_between_two_surfaces():
    camera, depth = LENSES["barrel"], np.full((192, 256), 4, np.float32)
    depth[:, :100], depth[:50] = 1, np.nan
    rectified = rgbd.rectified_depth(depth, camera, rgbd.rectified_camera(camera, 640))
    assert set(np.unique(rectified[np.isfinite(rectified)].round(3))) == {1, 4}
    assert np.isnan(rectified[:60]).all()


def test_a_small_camera_is_not_enlarged():
    assert rgbd.rectified_camera(Camera.from_field_of_view(320, 240), 640).size == (320, 240)
