from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aquamds_ros import AquaError, Camera, metric_depth
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_ros.io.calibration import camera_of
from aquamds_ros.ros import messages
from aquamds_ros.scale.tracker import Scale
from support.synthetic import CAMERA, message, wall

HEAD = messages.header(0, "camera")
LENSES = {
    "plumb_bob": (-0.25, 0.07, 0.002, -0.001, 0.0),
    "rational_polynomial": (0.4, 0.05, 0.001, 0.0, 0.0, 0.6, 0.1, 0.0),
    "equidistant": (0.02, -0.01, 0.003, 0.0),
}


@pytest.mark.parametrize("model", LENSES)
def test_rays_undo_the_lens(model):
    camera = replace(CAMERA, distortion=LENSES[model], distortion_model=model)
    x, y = np.moveaxis(camera.rays(camera.size).astype(float), -1, 0)
    r2, k = x * x + y * y, LENSES[model]
    if model == "equidistant":
        angle = np.arctan(r2**0.5)
        bent = x * angle * np.polyval([*k[::-1], 1], angle**2) / r2**0.5
    else:
        radial = np.polyval([k[4], k[1], k[0], 1], r2) / np.polyval([*k[:4:-1], 1], r2)
        bent = x * radial + 2 * k[2] * x * y + k[3] * (r2 + 2 * x * x)
    assert np.abs(bent * camera.fx + camera.cx - np.arange(640)).max() < 0.05
    assert camera.usable(MAP_SIZE).all()


def test_a_fisheyes_rim_has_no_depth():
    camera = Camera(640, 480, 200, 200, 319.5, 239.5, (0, 0, 0, 0), "equidistant")
    metres = metric_depth(wall(), camera, Scale(1, ""))
    assert np.isnan(metres[0, 0]) and metres[96, 128] == 3


@given(st.integers(0, 100), st.integers(0, 100), st.integers(1, 4))
def test_binning_and_roi_keep_each_pixels_direction(left, top, binning):
    info = message(messages.camera_info(HEAD, CAMERA), binning_x=binning, binning_y=binning)
    vars(info.roi).update(x_offset=left, y_offset=top, width=240, height=120)
    camera = camera_of(info)
    binned = CAMERA.rays(CAMERA.size)[top : top + 120, left : left + 240].reshape(
        -1, binning, 240 // binning, binning, 2
    )
    assert np.allclose(camera.rays(camera.size), binned.mean((1, 3)), atol=1e-5)


def test_rectified_images_use_p_and_zeros_mean_uncalibrated():
    spec = messages.camera_info(HEAD, replace(CAMERA, distortion=LENSES["plumb_bob"]))
    rectified = camera_of(
        message(spec, p=np.array([400, 0, 300, 0, 0, 400, 200, 0, 0, 0, 1, 0])), rectified=True
    )
    assert rectified == Camera(640, 480, 400, 400, 300, 200)
    with pytest.raises(AquaError, match="uncalibrated"):
        camera_of(message(spec, k=np.zeros(9)))
