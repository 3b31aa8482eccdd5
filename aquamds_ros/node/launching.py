"""What the launch files share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, SetEnvironmentVariable
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from aquamds_ros.node import transport

_TOPICS = ("image", "camera_info", "range", "dvl", "sparse_points")


def node_actions(parameters: Mapping[str, Any] | None = None) -> list[Any]:
    """The node and its arguments. Processes listed after these get the DDS profile too."""
    config = Path(get_package_share_directory("aquamds_ros")) / "config"
    namespace = LaunchConfiguration("namespace")
    arguments = {
        "namespace": ("", "for a second camera"),
        "params_file": (str(config / "aquamds.yaml"), "the node's parameters"),
        "rviz": ("false", "also start RViz"),
        **{topic: (topic, f"the {topic} topic") for topic in _TOPICS},
    }
    remappings: list[Any] = [(topic, LaunchConfiguration(topic)) for topic in _TOPICS]
    remappings.append(("image/compressed", [LaunchConfiguration("image"), "/compressed"]))
    return [
        *(
            DeclareLaunchArgument(name, default_value=value, description=about)
            for name, (value, about) in arguments.items()
        ),
        *(SetEnvironmentVariable(*entry) for entry in transport.environment().items()),
        Node(
            package="aquamds_ros",
            executable="aquamds_node",
            namespace=namespace,
            parameters=[LaunchConfiguration("params_file"), dict(parameters or {})],
            remappings=remappings,
            output="screen",
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=namespace,
            arguments=["-d", str(config / "aquamds.rviz")],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
    ]
