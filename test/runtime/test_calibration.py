"""Calibration files as ROS, OpenCV and Kalibr write them."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aquamds_ros import AquaError, Camera
from aquamds_ros.io.calibration import read_camera, write_calibration

CAMERA = Camera(640, 480, 500, 510, 320, 240, (0.1, -0.02, 0.001, 0, 0))
ROS = """image_width: 640
image_height: 480
distortion_model: plumb_bob
camera_matrix: {rows: 3, cols: 3, data: [500, 0, 320, 0, 510, 240, 0, 0, 1]}
distortion_coefficients: {rows: 1, cols: 5, data: [0.1, -0.02, 1e-3, 0, 0]}
"""
KALIBR = """cam0:
  camera_model: pinhole
  intrinsics: [500, 510, 320, 240]
  resolution: [640, 480]
  distortion_model: radtan
  distortion_coeffs: [0.1, -0.02, 0.001, 0]
  rostopic: /left/image
"""
INI = """# oST version 5.0 parameters

[image]

width
640

height
480

[narrow_stereo/left]

camera matrix
500.0 0.0 320.0
0.0 510.0 240.0
0.0 0.0 1.0

distortion
0.1 -0.02 1e-3 0 0

projection
400 0 320 0
0 400 240 0
0 0 1 0
"""


def read(folder, text, name="lens.yaml", **options):
    (folder / name.partition(":")[0]).write_bytes(text.encode(**options))
    return read_camera(folder / name)


def same(camera):
    return np.allclose(camera.rays((16, 12)), CAMERA.rays((16, 12)), atol=1e-6)


def stored_by_opencv(path, distortion, **more):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    fields = {"image_width": 640, "image_height": 480, "camera_matrix": CAMERA.matrix, **more}
    for name, value in {**fields, "distortion_coefficients": np.array([distortion]).T}.items():
        storage.write(name, value)
    storage.release()
    return path


@pytest.mark.parametrize(("text", "name"), [(ROS, "a.yaml"), (KALIBR, "a.yml"), (INI, "a.ini")])
def test_every_tools_file_gives_the_same_camera(tmp_path, text, name):
    assert same(read(tmp_path, text, name))
    assert same(read(tmp_path, text.replace("\n", " \r\n"), name, encoding="utf-8-sig"))


@pytest.mark.parametrize("suffix", ["yaml", "xml", "json"])
def test_file_storage(tmp_path, suffix):
    path = tmp_path / f"lens.{suffix}"
    assert read_camera(stored_by_opencv(path, CAMERA.distortion)) == CAMERA
    fisheye = (0.05, -0.01, 0, 0)
    marked = read_camera(stored_by_opencv(path, fisheye, fisheye_model=1))
    assert marked.distortion_model == "equidistant"
    with pytest.raises(AquaError, match="four coefficients may be a fisheye's"):
        read_camera(stored_by_opencv(path, fisheye))


def test_a_file_with_several_cameras_asks_which(tmp_path):
    chain = KALIBR + KALIBR.replace("cam0", "cam1").replace("radtan", "equidistant")
    with pytest.raises(AquaError, match=r"a\.yaml:cam0 \(/left/image\) or a\.yaml:cam1"):
        read(tmp_path, chain, "a.yaml")
    assert read(tmp_path, chain, "a.yaml:cam1").distortion_model == "equidistant"
    with pytest.raises(AquaError, match="no camera cam2; it names cam0, cam1"):
        read(tmp_path, chain, "a.yaml:cam2")
    assert read(tmp_path, INI + INI.replace("left", "right"), "a.ini:right") == CAMERA
    assert read_camera(tmp_path / "a.ini:left", rectified=True).fx == 400


def test_a_fisheye_may_be_named_under_camera_model(tmp_path):
    text = ROS.replace("distortion_model: plumb_bob", "camera_model: fisheye")
    assert read(tmp_path, text).distortion_model == "equidistant"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROS + "camera_model: fisheye", "plumb_bob and camera_model: fisheye conflict"),
        (ROS + "image_width: 1280", "image_width is given twice"),
        (ROS + "resolution: [1280, 720]", "resolution conflicts"),
        (ROS + "K: [400, 0, 320, 0, 400, 240, 0, 0, 1]", "camera_matrix and K conflict"),
        (ROS.replace("0, 320, 0, 510, 240, 0, 0", "0, 0, 0, 510, 0, 320, 240"), "transposed"),
        (ROS.replace("500", "3.6").replace("510", "3.6"), "another unit"),
        (ROS.replace("510", "51"), "differ too much"),
        (ROS.replace("500", "-500"), "above 0"),
        (ROS.replace("500", ".nan"), "must hold numbers"),
        (ROS.replace("500", "500,5"), "has 10 numbers, and should have 9"),
        (ROS.replace("320", "960"), "outside the 640 x 480 image"),
        (ROS.replace("0.1,", "-9,"), "folds the image over"),
        (ROS.replace("image_height: 480", ""), "image_height is missing"),
        (KALIBR.replace("pinhole", "omni"), "camera_model omni is not supported"),
        (KALIBR.replace("radtan", "fov"), "distortion_model fov is not supported"),
        ("- 1\n- 2", "name: value"),
    ],
)
def test_what_cannot_be_right_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(AquaError, match=rf"lens\.yaml.*{cause}"):
        read(tmp_path, text)


@given(st.floats(300, 3000), st.floats(-0.1, 0.1), st.sampled_from(["plumb_bob", "equidistant"]))
def test_a_written_calibration_reads_back(tmp_path_factory, focal, k1, model):
    distortion = (k1, 1e-7, 0, 0) + (0,) * (model == "plumb_bob")
    camera = Camera(640, 480, focal, focal, 319.5, 239.5, distortion, model)
    write_calibration(path := tmp_path_factory.getbasetemp() / "written.yaml", camera)
    assert read_camera(path) == camera
