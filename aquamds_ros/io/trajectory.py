"""Trajectories in the TUM RGB-D benchmark's text format, which evo and most SLAM tools read."""

from aquamds_ros.core.pose import Pose


def tum_line(seconds: float, world_from_camera: Pose) -> str:
    """`time tx ty tz qx qy qz qw`, with its line break."""
    numbers = (seconds, *world_from_camera.translation, *world_from_camera.quaternion)
    return " ".join(f"{number:.6f}" for number in numbers) + "\n"
