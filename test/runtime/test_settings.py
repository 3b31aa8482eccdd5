from pathlib import Path

import pytest

from aquamds_ros import AquaError
from aquamds_ros.io.calibration import camera_of, read_calibration
from aquamds_ros.settings import PARAMETERS, Settings, read_parameters, with_values

ROOT = Path(__file__).parents[2]
PARAMS = """# Taucher Müller
/**:
  ros__parameters:
    use_sim_time: true
    frame_rate: 30
    threads: 4
/rov/aquamds:
  ros__parameters:
    threads: 2.0
    scale: {timeout: 2, altitude: 15e-1}
    range.direction: [0, 1, 0]
"""
CALIBRATION = """image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [500, 0, 320, 0, 500, 240, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 1e-03, 0, 0, 0]}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(tmp_path, encoding):
    path = tmp_path / "file.yaml"
    path.write_text(PARAMS, encoding, newline="\r\n")
    assert read_parameters(path) == {
        "threads": 2,
        "scale.timeout": 2.0,
        "scale.altitude": 1.5,
        "range.direction": (0, 1, 0),
    }
    path.write_text(CALIBRATION, encoding, newline="\r\n")
    assert camera_of(read_calibration(path)).distortion == (-0.1, 0.001, 0, 0, 0)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("scale.timout", 1, "did you mean scale.timeout"),
        ("scale.timeout", float("nan"), "a number from"),
        ("threads", 1.5, "whole number"),
        ("threads", True, "whole number"),
        ("backend", "gpu", "one of auto"),
        ("range.direction", [0, 1], "a list of 3"),
        ("scale.source", "altitude", "must be above 0"),
    ],
)
def test_a_bad_value_names_its_fix(name, value, cause):
    with pytest.raises(AquaError, match=cause):
        with_values(Settings(), {name: value})


def test_a_calibration_with_a_missing_part_is_named(tmp_path):
    (tmp_path / "left.yaml").write_text(CALIBRATION.replace("camera_matrix", "matrix"))
    with pytest.raises(AquaError, match=r"left\.yaml.*camera_matrix.* is missing"):
        read_calibration(tmp_path / "left.yaml")


def test_the_shipped_file_holds_every_parameter_at_its_default():
    assert read_parameters(ROOT / "config/aquamds.yaml") == {
        name: one.default for name, one in PARAMETERS.items()
    }
