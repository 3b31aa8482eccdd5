"""The node on a live camera: ros2 launch aquamds_ros camera.launch.py image:=/camera/image_raw"""

from aquamds_ros.node.launching import node_actions
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(node_actions())
