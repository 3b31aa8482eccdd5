"""Message types for bags."""

import re
from functools import cache

from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

# The wire layout of marine_acoustic_msgs/Dvl, for bags that do not carry their definitions.
_DVL = """
uint8 DVL_MODE_BOTTOM=1
uint8 DVL_MODE_WATER=2
std_msgs/Header header
uint8 velocity_mode
uint8 dvl_type
geometry_msgs/Vector3 velocity
float64[9] velocity_covar
float64 altitude
float64 course_gnd
float64 speed_gnd
uint8 num_good_beams
float32 sound_speed
bool beam_ranges_valid
bool beam_velocities_valid
geometry_msgs/Vector3[4] beam_unit_vec
float64[4] range
float32[4] range_covar
float32[4] beam_quality
float32[4] beam_velocity
float32[4] beam_velocity_covar
"""
_VIDEO = {
    "foxglove_msgs/msg/CompressedVideo": """
builtin_interfaces/Time timestamp
string frame_id
uint8[] data
string format
""",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": """
std_msgs/Header header
int32 width
int32 height
string encoding
uint64 pts
uint8 flags
bool is_bigendian
uint8[] data
""",
}


@cache
def standard_types(distribution: Stores = Stores.ROS2_HUMBLE) -> Typestore:
    """Humble's by default: later distributions store their definitions in the bag."""
    store = get_typestore(distribution)
    store.register(get_types_from_msg(_DVL, "marine_acoustic_msgs/msg/Dvl"))
    for kind, definition in _VIDEO.items():
        store.register(get_types_from_msg(definition, kind))
    return store


@cache
def types_for(kind: str, definition: str) -> Typestore:
    if not definition.strip():
        return standard_types()
    store = get_typestore(Stores.EMPTY)
    if "module " in definition and "struct " in definition:
        for text in filter(str.strip, re.split(r"=+\nIDL: .*\n", definition)):
            store.register(get_types_from_idl(text))
    else:
        store.register(get_types_from_msg(definition, kind))
    return store
