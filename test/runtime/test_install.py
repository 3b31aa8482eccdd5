"""What depends on the machine: the DDS profile, and what `doctor` finds."""

import pytest

from aquamds_ros.node import transport


@pytest.mark.parametrize(
    ("distribution", "setting", "loopback", "prefix"),
    [
        ("humble", "ROS_LOCALHOST_ONLY=1", True, "FASTRTPS"),
        ("humble", "ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST", False, "FASTRTPS"),
        ("jazzy", "ROS_LOCALHOST_ONLY=1", True, "FASTRTPS"),
        ("jazzy", "ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST", True, "FASTRTPS"),
        ("kilted", "ROS_LOCALHOST_ONLY=1", False, "FASTDDS"),
        ("rolling", "ROS_AUTOMATIC_DISCOVERY_RANGE=OFF", True, "FASTDDS"),
    ],
)
def test_the_dds_profile_follows_what_the_distribution_reads(
    monkeypatch, distribution, setting, loopback, prefix
):
    for name in ("ROS_LOCALHOST_ONLY", "ROS_AUTOMATIC_DISCOVERY_RANGE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ROS_DISTRO", distribution)
    monkeypatch.setenv(*setting.split("="))
    assert ("UDPv4" not in transport.profile().read_text()) == loopback
    assert transport.variable() == f"{prefix}_DEFAULT_PROFILES_FILE"


def test_doctor_survives_a_library_that_ends_the_process_and_finds_numpy_2_on_ros(
    aquamds, monkeypatch, tmp_path
):
    (tmp_path / "onnxruntime.py").write_text("import os; os._exit(134)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("ROS_DISTRO", "humble")
    monkeypatch.setattr("numpy.__version__", "2.2.6")
    report = aquamds("doctor", status=1).out
    assert "missing  Model: importing onnxruntime fails: it crashed" in report
    assert "missing  NumPy: 2.2.6 hides the NumPy 1" in report and "requirements.txt" in report
