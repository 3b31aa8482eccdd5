"""The messages that are sent, each described once for the node and for bags."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats
from aquamds_ros.core.camera import Camera
from aquamds_ros.io.message_spec import MessageSpec, spec_of
from aquamds_ros.scale.egomotion import Egomotion

_FLOAT32 = 7  # PointField.datatype


def header(nanoseconds: int, frame_id: str) -> MessageSpec:
    sec, nanosec = divmod(nanoseconds, 10**9)
    return spec_of(
        "std_msgs/Header",
        stamp=spec_of("builtin_interfaces/Time", sec=sec, nanosec=nanosec),
        frame_id=frame_id,
    )


def header_like(received: Any) -> MessageSpec:
    return header(received.stamp.sec * 10**9 + received.stamp.nanosec, received.frame_id)


def in_frame(head: MessageSpec, frame_id: str) -> MessageSpec:
    return head._replace(fields={**head.fields, "frame_id": frame_id})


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


def scan(head: MessageSpec, ranges: Floats, range_max: float) -> MessageSpec:
    """The ranges go once round, from straight behind."""
    step = 2 * math.pi / len(ranges)
    return spec_of(
        "sensor_msgs/LaserScan",
        header=head,
        angle_min=-math.pi,
        angle_max=math.pi - step,
        angle_increment=step,
        time_increment=0.0,
        scan_time=0.0,
        range_min=0.0,
        range_max=range_max,
        ranges=ranges,
        intensities=np.empty(0, np.float32),
    )


def odometry(head: MessageSpec, child_frame_id: str, motion: Egomotion) -> MessageSpec:
    pose = motion.world_from_camera
    return spec_of(
        "nav_msgs/Odometry",
        header=head,
        child_frame_id=child_frame_id,
        pose=spec_of(
            "geometry_msgs/PoseWithCovariance",
            pose=spec_of(
                "geometry_msgs/Pose",
                position=vector(pose.translation.tolist(), "Point"),
                orientation=quaternion(pose.quaternion),
            ),
            covariance=np.ravel(motion.pose_covariance).astype(np.float64),
        ),
        twist=spec_of(
            "geometry_msgs/TwistWithCovariance",
            twist=spec_of(
                "geometry_msgs/Twist",
                linear=vector(motion.linear.tolist()),
                angular=vector(motion.angular.tolist()),
            ),
            covariance=np.ravel(motion.twist_covariance).astype(np.float64),
        ),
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
                    rotation=quaternion(rotation),
                ),
            )
            for head, child, translation, rotation in links
        ],
    )


def vector(values: Sequence[float], kind: str = "Vector3") -> MessageSpec:
    return spec_of(f"geometry_msgs/{kind}", **dict(zip("xyz", map(float, values), strict=True)))


def quaternion(xyzw: Sequence[float]) -> MessageSpec:
    return spec_of("geometry_msgs/Quaternion", **dict(zip("xyzw", map(float, xyzw), strict=True)))
