"""Needs a ROS install with this package built, as under `colcon test`."""

import os
import signal
import subprocess

import pytest

pytest.importorskip("launch_ros")
from support.rig import NODE_ENVIRONMENT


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
