"""Settings as ROS parameters."""

from collections.abc import Callable, Sequence
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult

from aquamds_ros.core.errors import InputError
from aquamds_ros.settings import PARAMETERS, Settings, checked, constraints, with_values


def declare(node: Any) -> Settings:
    """Raises InputError for an override that is mistyped, or that names no parameter."""
    for name, parameter in node._parameter_overrides.items():
        if name not in PARAMETERS and not node.has_parameter(name):
            try:
                checked(name, parameter.value)
            except InputError as error:  # a file for `/**` may hold other nodes' parameters
                node.get_logger().warning(f"ignoring {error}")
    values = {}
    for name, member in PARAMETERS.items():
        # ROS's own typing would refuse `2` for `2.0`, so types are checked in `checked`.
        descriptor = ParameterDescriptor(
            description=member.metadata["about"],
            additional_constraints=constraints(name),
            dynamic_typing=True,
        )
        default = list(member.default) if isinstance(member.default, tuple) else member.default
        values[name] = node.declare_parameter(name, default, descriptor).value
    return with_values(Settings(), values)


def on_change(node: Any, configured: Callable[[], bool]) -> None:
    """Keep `node.settings` current, and refuse what is wrong or cannot take effect."""

    def change(parameters: Sequence[Any]) -> Any:
        values = {one.name: one.value for one in parameters if one.name in PARAMETERS}
        try:
            for name in values:
                if PARAMETERS[name].metadata.get("fixed") and configured():
                    raise InputError(f"{name} can change only while the node is unconfigured")
            node.settings = with_values(node.settings, values)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(change)
