"""What the launch files share."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable, Shutdown
from launch.conditions import evaluate_condition_expression
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from aquamds_ros.core.errors import InputError
from aquamds_ros.node import transport
from aquamds_ros.settings import PARAMETERS, checked, constraints

_TOPICS = ("image", "camera_info", "range", "dvl", "odometry", "sparse_points")
_ALIKE = 0.8  # a name this like a parameter's is a slip, and not another launch file's argument


def node_actions(parameters: Mapping[str, Any] | None = None, *, alone: bool = True) -> list[Any]:
    """The node and its arguments. Processes listed after these get the DDS profile too.

    Unless it is `alone`, the launch ends with the node, since the others only serve it.
    """
    config = Path(get_package_share_directory("aquamds_ros")) / "config"
    arguments = {
        "namespace": ("", "for a second camera"),
        "params_file": (str(config / "aquamds.yaml"), "the node's parameters"),
        "rviz": ("false", "also start RViz"),
        "use_sim_time": ("", "true or false"),
        **{topic: (topic, f"the {topic} topic") for topic in _TOPICS},
        **{
            name: ("", f"{member.metadata['about']} ({constraints(name)}); overrides params_file")
            for name, member in PARAMETERS.items()
        },
    }
    return [
        *(
            DeclareLaunchArgument(name, default_value=value, description=about)
            for name, (value, about) in arguments.items()
        ),
        *(SetEnvironmentVariable(*entry) for entry in transport.environment().items()),
        OpaqueFunction(function=_nodes, args=[config, parameters or {}, alone]),
    ]


def end_launch(event: Any, context: Any) -> Any:
    """For a process's `on_exit`. Humble's launch reports an error if it is shut down twice."""
    return None if context.is_shutdown else Shutdown()


def _nodes(context: Any, config: Path, parameters: Mapping[str, Any], alone: bool) -> list[Any]:
    """Whatever can fail does so here: launch loses a process that is starting when it fails."""
    given = context.launch_configurations
    if not Path(given["params_file"]).is_file():
        raise InputError(f"params_file {given['params_file']} does not exist")
    node = Node(
        package="aquamds_ros",
        executable="aquamds_node",
        namespace=given["namespace"],
        parameters=[given["params_file"], {**parameters, **_overrides(context)}],
        remappings=[(topic, given[topic]) for topic in _TOPICS],
        output="screen",
        on_exit=None if alone else end_launch,
    )
    if _is_true(context, "rviz"):
        try:
            get_package_share_directory("rviz2")
        except PackageNotFoundError as error:
            raise InputError("rviz:=true needs the rviz2 package") from error
        layout = ["-d", str(config / "aquamds.rviz")]
        viewer = Node(
            package="rviz2", executable="rviz2", namespace=given["namespace"], arguments=layout
        )
        return [viewer, node]
    return [node]


def _is_true(context: Any, name: str) -> bool:
    return evaluate_condition_expression(context, [LaunchConfiguration(name)])


def _overrides(context: Any) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, text in context.launch_configurations.items():
        if name == "use_sim_time" and text:
            values[name] = _is_true(context, name)
        elif name not in PARAMETERS:
            if "." in name and difflib.get_close_matches(name, PARAMETERS, cutoff=_ALIKE):
                checked(name, text)
        elif text and isinstance(PARAMETERS[name].default, str):
            values[name] = ParameterValue(checked(name, text), value_type=str)
        elif text:
            values[name] = checked(name, yaml.safe_load(text))
    return values
