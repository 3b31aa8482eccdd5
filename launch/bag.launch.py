"""The node on a playing bag: ros2 launch aquamds_ros bag.launch.py bag:=dive image:=/image"""

from launch.actions import DeclareLaunchArgument, ExecuteProcess
from launch.substitutions import LaunchConfiguration

from aquamds_ros.node.launching import end_launch, node_actions
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    play = ["ros2", "bag", "play", LaunchConfiguration("bag"), "--delay", "2", "--clock"]
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="the bag to play"),
            *node_actions({"use_sim_time": True}, alone=False),
            ExecuteProcess(cmd=play, output="screen", on_exit=end_launch),
        ]
    )
