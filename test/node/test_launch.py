"""Needs a ROS install with this package built, as under `colcon test`."""

import os
import signal
import subprocess

import numpy as np
import pytest

pytest.importorskip("launch_ros")
from support.rig import NODE_ENVIRONMENT, Rig


def test_the_demo_launch_file_publishes_a_cloud():
    launch = ["ros2", "launch", "aquamds_ros", "demo.launch.py"]
    echo = ["ros2", "topic", "echo", "--no-daemon", "--once", "--field", "point_step"]
    with subprocess.Popen(launch, env=NODE_ENVIRONMENT, start_new_session=True) as demo:
        try:
            received = subprocess.run(
                [*echo, "/aquamds/points", "sensor_msgs/msg/PointCloud2"],
                env=NODE_ENVIRONMENT,
                capture_output=True,
                text=True,
                timeout=60,
            )
        finally:
            os.killpg(demo.pid, signal.SIGINT)
    assert "28" in received.stdout.split()
    assert demo.returncode == 0


def test_any_parameter_is_a_launch_argument():
    given = "camera.field_of_view:=90", "range.direction:=[0, 1, 0]", "scan.frame:=007"
    with Rig(*given, launch=True, listen=["enhanced/camera_info"]) as rig:
        info = rig.process_frame(np.zeros((48, 64, 3), np.uint8), "enhanced/camera_info")
        assert info.k[0] == pytest.approx(32)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["camera.launch.py", "camera.feild_of_view:=80"], "did you mean camera.field_of_view"),
        (["demo.launch.py", "threads:=many"], "threads must be"),
        (["demo.launch.py", "model:=gone.onnx"], "does not exist"),
        (["bag.launch.py", "bag:=gone"], "shutting down launched system"),
    ],
)
def test_a_launch_that_cannot_go_on_ends_and_leaves_nothing(words, cause, tmp_path):
    with (tmp_path / "log").open("w") as log:
        command = ["ros2", "launch", "aquamds_ros", *words]
        options = {"env": NODE_ENVIRONMENT, "stdout": log, "stderr": log}
        with subprocess.Popen(command, start_new_session=True, **options) as launch:
            try:
                launch.wait(60)
            finally:
                with pytest.raises(ProcessLookupError):
                    os.killpg(launch.pid, signal.SIGKILL)
    assert cause in (tmp_path / "log").read_text()
