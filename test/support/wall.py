"""A camera that slides along a textured wall: cheap motion with a known answer."""

import cv2
import numpy as np

from aquamds_ros import Camera
from aquamds_ros.core.pose import Pose
from aquamds_ros.io.message_spec import spec_of
from aquamds_ros.ros import messages
from aquamds_ros.scale.egomotion import Egomotion

LENS = Camera.from_field_of_view(320, 240, 70)
DISTANCE, PERIOD, PIXELS = 2.0, 0.1, 5  # metres to the wall; seconds and pixels between frames
SPEED = PIXELS * DISTANCE / LENS.fx / PERIOD  # to the right
OPTICAL = (-0.5, 0.5, -0.5, 0.5)  # base_link's rotation to a camera that looks ahead


def _texture(size=(1600, 240)):
    rng = np.random.default_rng(0)
    cells = (rng.random((size[1] // cell, size[0] // cell), np.float32) for cell in (4, 10, 30))
    grey = sum(cv2.resize(one, size, interpolation=cv2.INTER_CUBIC) for one in cells) / 3
    return ((2 * grey - 0.5).clip(0, 1)[..., None] * (130, 200, 190) + 20).astype(np.uint8)


_WALL = _texture()


def view(index):
    return np.ascontiguousarray(_WALL[:, PIXELS * index :][:, : LENS.width])


def odometry(head, index):
    """The vehicle's own, of the optical frame itself."""
    pose, unknown = Pose(translation=(SPEED * PERIOD * index, 0, 0)), np.zeros(36)
    motion = Egomotion(pose, unknown, np.array([SPEED, 0, 0]), np.zeros(3), unknown)
    return messages.odometry(messages.in_frame(head, "odom"), head.fields["frame_id"], motion)


def dvl(head):
    """With no ranges, and in the optical frame."""
    lock = {"velocity_mode": 1, "num_good_beams": 4, "beam_velocities_valid": True}
    velocity = messages.vector((SPEED, 0, 0))
    return spec_of("marine_acoustic_msgs/Dvl", header=head, velocity=velocity, **lock)
