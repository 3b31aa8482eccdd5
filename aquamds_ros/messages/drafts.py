"""Messages to send, described once. Each transport turns a draft into its own kind of object."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from aquamds_ros.arrays import Bytes, Floats
from aquamds_ros.geometry.camera import Camera

_FLOAT32 = 7  # PointField.datatype


class Draft(NamedTuple):
    kind: str  # as in sensor_msgs/msg/Image
    fields: Mapping[str, Any]


def realise(value: Any, make: Callable[[str, dict[str, Any]], Any]) -> Any:
    """Build a draft from the inside out with `make(kind, fields)`."""
    if isinstance(value, Draft):
        return make(value.kind, {name: realise(item, make) for name, item in value.fields.items()})
    return [realise(item, make) for item in value] if isinstance(value, list) else value


def draft(kind: str, /, **fields: Any) -> Draft:
    return Draft(kind.replace("/", "/msg/"), fields)


def header(nanoseconds: int, frame_id: str) -> Draft:
    sec, nanosec = divmod(nanoseconds, 10**9)
    return draft(
        "std_msgs/Header",
        stamp=draft("builtin_interfaces/Time", sec=sec, nanosec=nanosec),
        frame_id=frame_id,
    )


def _bytes(values: Floats) -> Bytes:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def image(head: Draft, pixels: Floats, encoding: str) -> Draft:
    return draft(
        "sensor_msgs/Image",
        header=head,
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=0,
        step=pixels[0].nbytes,
        data=_bytes(pixels),
    )


def jpeg(head: Draft, data: Bytes) -> Draft:
    return draft(
        "sensor_msgs/CompressedImage",
        header=head,
        format="bgr8; jpeg compressed bgr8",
        data=_bytes(data),
    )


def camera_info(head: Draft, camera: Camera) -> Draft:
    return draft(
        "sensor_msgs/CameraInfo",
        header=head,
        height=camera.height,
        width=camera.width,
        distortion_model=camera.distortion_model,
        d=np.array(camera.distortion or (0.0,) * 5),
        k=camera.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([camera.matrix, np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=draft(
            "sensor_msgs/RegionOfInterest",
            x_offset=0,
            y_offset=0,
            height=0,
            width=0,
            do_rectify=False,
        ),
    )


def cloud(head: Draft, points: Floats) -> Draft:
    """Every field has four bytes. Tools expect packed colour to be declared a float too."""
    return draft(
        "sensor_msgs/PointCloud2",
        header=head,
        height=1,
        width=len(points),
        fields=[
            draft("sensor_msgs/PointField", name=name, offset=4 * index, datatype=_FLOAT32, count=1)
            for index, name in enumerate(points.dtype.names or ())
        ],
        is_bigendian=False,
        point_step=points.itemsize,
        row_step=points.nbytes,
        data=_bytes(points),
        is_dense=True,
    )


def transforms(links: Iterable[tuple[Draft, str, Sequence[float], Sequence[float]]]) -> Draft:
    """Each link is a header, the child frame, a translation and a quaternion (x, y, z, w)."""
    return draft(
        "tf2_msgs/TFMessage",
        transforms=[
            draft(
                "geometry_msgs/TransformStamped",
                header=head,
                child_frame_id=child,
                transform=draft(
                    "geometry_msgs/Transform",
                    translation=vector(translation),
                    rotation=draft(
                        "geometry_msgs/Quaternion", **dict(zip("xyzw", rotation, strict=True))
                    ),
                ),
            )
            for head, child, translation, rotation in links
        ],
    )


def vector(values: Sequence[float]) -> Draft:
    return draft("geometry_msgs/Vector3", **dict(zip("xyz", values, strict=True)))
