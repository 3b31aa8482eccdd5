"""The DDS profile that keeps large frames from being lost between processes."""

import os
import shutil
from pathlib import Path

_OLD_VARIABLE, _VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
_USERS_OWN = (_OLD_VARIABLE, _VARIABLE, "FASTDDS_BUILTIN_TRANSPORTS")
_SHARED_MEMORY = Path("/dev/shm")
_NEEDED = 160 * 2**20  # a segment for the node and one for the camera, with room to spare


def _since(distribution: str) -> bool:
    """Distributions are named in alphabetical order, and `rolling` comes after those so far."""
    return (os.getenv("ROS_DISTRO") or "jazzy") >= distribution


def variable() -> str:
    return _VARIABLE if _since("kilted") else _OLD_VARIABLE


def profile() -> Path:
    """The loopback profile has no UDP of its own, so it serves only where ROS adds some."""
    reach = os.getenv("ROS_AUTOMATIC_DISCOVERY_RANGE")
    confined = (_since("iron") and reach in ("LOCALHOST", "OFF")) or (
        not _since("kilted") and os.getenv("ROS_LOCALHOST_ONLY") == "1"
    )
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
    return {variable(): str(profile())}


def use_profile() -> None:
    os.environ.update(environment())


def fix_for_losses() -> str:
    return obstacle() or f"start the camera with {variable()}={profile()}, or make it reliable"
