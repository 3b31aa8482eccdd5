"""The node on the built-in dive, looping: ros2 launch aquamds_ros demo.launch.py rviz:=true"""

import sys

from launch.actions import ExecuteProcess
from launch.substitutions import LaunchConfiguration

from aquamds_ros.node.launching import node_actions
from aquamds_synthesis.demo import MOUNT
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    publish = [
        sys.executable,
        "-m",
        "aquamds_ros",
        "demo",
        "--publish",
        "--namespace",
        LaunchConfiguration("namespace"),
    ]
    return LaunchDescription(
        [*node_actions(MOUNT, alone=False), ExecuteProcess(cmd=publish, output="screen")]
    )
