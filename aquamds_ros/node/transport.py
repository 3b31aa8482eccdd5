"""The DDS profile that keeps large frames from being lost between processes."""

import os
import shutil
from pathlib import Path

VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_USERS_OWN = (VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")
_SHARED_MEMORY = Path("/dev/shm")
_NEEDED = 160 * 2**20  # a segment for the node and one for the camera, with room to spare


def profile() -> Path:
    reach = os.getenv("ROS_AUTOMATIC_DISCOVERY_RANGE")
    confined = os.getenv("ROS_LOCALHOST_ONLY") == "1" or reach in ("LOCALHOST", "OFF")
    return Path(__file__).with_name("fastdds_localhost.xml" if confined else "fastdds.xml")


def obstacle() -> str | None:
    """Why the profile cannot be used here, with the fix."""
    if "fast" not in os.getenv("RMW_IMPLEMENTATION", "fast"):
        return (
            "the profile is for Fast DDS; give your DDS large buffers "
            "(sysctl net.core.rmem_max=67108864)"
        )
    if not _SHARED_MEMORY.is_dir() or shutil.disk_usage(_SHARED_MEMORY).free < _NEEDED:
        return (
            f"/dev/shm has under {_NEEDED >> 20} MB free; in Docker "
            "pass --ipc=host or --shm-size=512m"
        )
    return None


def environment() -> dict[str, str]:
    """What to set for a process to use the profile; nothing, if the user has chosen otherwise."""
    if obstacle() or any(map(os.getenv, _USERS_OWN)):
        return {}
    return {VARIABLE: str(profile())}


def use_profile() -> None:
    os.environ.update(environment())


def fix_for_losses() -> str:
    return obstacle() or f"start the camera with {VARIABLE}={profile()}, or make it reliable"
