"""The messages that are sent, each described once for the node and for bags."""

from collections.abc import Iterable, Sequence

import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.camera import Camera
from aquamds_ros.io.message_spec import MessageSpec, spec_of

_FLOAT32 = 7  # PointField.datatype


def header(nanoseconds: int, frame_id: str) -> MessageSpec:
    sec, nanosec = divmod(nanoseconds, 10**9)
    return spec_of(
        "std_msgs/Header",
        stamp=spec_of("builtin_interfaces/Time", sec=sec, nanosec=nanosec),
        frame_id=frame_id,
    )


def _bytes(values: Floats) -> Bytes:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def image(head: MessageSpec, pixels: Floats, encoding: str) -> MessageSpec:
    return spec_of(
        "sensor_msgs/Image",
        header=head,
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=0,
        step=pixels[0].nbytes,
        data=_bytes(pixels),
    )


def jpeg(head: MessageSpec, data: Bytes) -> MessageSpec:
    return spec_of(
        "sensor_msgs/CompressedImage",
        header=head,
        format="bgr8; jpeg compressed bgr8",
        data=_bytes(data),
    )


def camera_info(head: MessageSpec, camera: Camera) -> MessageSpec:
    return spec_of(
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
        roi=spec_of(
            "sensor_msgs/RegionOfInterest",
            x_offset=0,
            y_offset=0,
            height=0,
            width=0,
            do_rectify=False,
        ),
    )


def cloud(head: MessageSpec, points: Floats) -> MessageSpec:
    """Every field has four bytes. Tools expect packed colour to be declared a float too."""
    return spec_of(
        "sensor_msgs/PointCloud2",
        header=head,
        height=1,
        width=len(points),
        fields=[
            spec_of(
                "sensor_msgs/PointField", name=name, offset=4 * index, datatype=_FLOAT32, count=1
            )
            for index, name in enumerate(points.dtype.names or ())
        ],
        is_bigendian=False,
        point_step=points.itemsize,
        row_step=points.nbytes,
        data=_bytes(points),
        is_dense=True,
    )


def transforms(
    links: Iterable[tuple[MessageSpec, str, Sequence[float], Sequence[float]]],
) -> MessageSpec:
    """Each link is a header, the child frame, a translation and a quaternion (x, y, z, w)."""
    return spec_of(
        "tf2_msgs/TFMessage",
        transforms=[
            spec_of(
                "geometry_msgs/TransformStamped",
                header=head,
                child_frame_id=child,
                transform=spec_of(
                    "geometry_msgs/Transform",
                    translation=vector(translation),
                    rotation=spec_of(
                        "geometry_msgs/Quaternion", **dict(zip("xyzw", rotation, strict=True))
                    ),
                ),
            )
            for head, child, translation, rotation in links
        ],
    )


def vector(values: Sequence[float]) -> MessageSpec:
    return spec_of("geometry_msgs/Vector3", **dict(zip("xyz", values, strict=True)))
