"""Every kind of camera message to frames: raw, JPEG and PNG images, and H.264 and H.265 video."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from aquamds_ros.core.arrays import Bytes
from aquamds_ros.core.errors import InputError
from aquamds_ros.io.packets import Packet, codec_named
from aquamds_ros.ros.images import Decoder

if TYPE_CHECKING:  # FFmpeg's libraries are large, so they are loaded only once video comes
    from aquamds_ros.io.decoding import Decoded, PacketDecoder

# Under the names that image_transport gives them.
CAMERA_TOPICS = {
    "image": "sensor_msgs/msg/Image",
    "image/compressed": "sensor_msgs/msg/CompressedImage",
    "image/foxglove": "foxglove_msgs/msg/CompressedVideo",
    "image/ffmpeg": "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
}
CAMERA_TYPES = tuple(CAMERA_TOPICS.values())


class CameraFrame(NamedTuple):
    header: Any
    rgb: Callable[[], Bytes]  # converts, so a frame that is dropped costs little; may raise


def camera_header(message: Any) -> Any:
    if hasattr(message, "header"):
        return message.header
    return SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)


def packet_of(message: Any) -> Packet | None:
    """None for a message that holds a whole image. The packet's tag is the header."""
    if hasattr(message, "step"):
        return None
    description = message.format if hasattr(message, "format") else message.encoding
    if codec := codec_named(description):
        return Packet(codec, bytes(message.data), camera_header(message))
    if hasattr(message, "timestamp") or hasattr(message, "pts"):
        raise InputError(f"the video's format is {description!r}, not H.264 or H.265")
    return None


def frame_of(decoded: "Decoded") -> CameraFrame:
    from aquamds_ros.io.colour import rgb_of

    header, frame = decoded
    return CameraFrame(header, partial(rgb_of, frame))


class CameraDecoder:
    """For one camera. It must be given every message, since video frames need earlier ones."""

    def __init__(self, bit_depth: int = 0) -> None:
        self._images = Decoder(bit_depth)
        self._video: PacketDecoder | None = None

    @property
    def undecoded(self) -> int:
        """Video frames that came before the first keyframe, or between a loss and the next."""
        return self._video.undecoded if self._video else 0

    def decode(self, message: Any) -> list[CameraFrame]:
        if packet := packet_of(message):
            from aquamds_ros.io.decoding import PacketDecoder

            self._video = self._video or PacketDecoder()
            return list(map(frame_of, self._video.decode(packet)))
        return [CameraFrame(message.header, partial(self._images, message))]

    def flush(self) -> list[CameraFrame]:
        return list(map(frame_of, self._video.flush())) if self._video else []
