"""A textured room with exact depth, and a stand-in for the network whose errors are known."""

from functools import cache

import cv2
import numpy as np

from aquamds_ros import Backend, Camera, Pose, VideoPipeline
from aquamds_ros.inference.model import COLOUR_SIZE, MAP_SIZE, WORK_SIZE

CAMERA = Camera.from_field_of_view(320, 240, 70)
WALL = 4.0  # z of the far wall; the floor is at y = 1, and a board stands at z = 2


@cache
def _texture():
    rng = np.random.default_rng(0)
    layers = (cv2.resize(rng.random((n, n), np.float32), (1024, 1024)) for n in (20, 110, 260))
    return (sum(layers) * 60 + 20).astype(np.uint8)


def render(camera, pose):
    """The image, and z at each of its pixels."""
    rays = camera.rays(camera.size)
    rays = cv2.transform(rays, pose.rotation)  # the third column is the offset
    x, y, z = pose.translation.tolist()
    with np.errstate(divide="ignore", invalid="ignore"):
        floor, wall, board = (
            (1 - y) / rays[..., 1],
            (WALL - z) / rays[..., 2],
            (2 - z) / rays[..., 2],
        )
        on_board = (np.abs(x + board * rays[..., 0] + 0.4) < 0.4) & (y + board * rays[..., 1] > 0)
    hits = np.array([floor, wall, np.where(on_board, board, np.inf)])
    depth = np.where(hits > 0, hits, np.inf).min(0).clip(0, 30)
    points = rays * depth[..., None] + np.float32((x, y, z))
    places = 70 * np.dstack([points[..., 0], points[..., 1] - points[..., 2]]) + 512
    grey = cv2.remap(_texture(), places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), depth


class Guesser(Backend):
    """Gives `truth` with too much relief, a slant and a new unit each time, and adds 20 levels."""

    name = "guesser"

    def __init__(self):
        self.truth, self.open_water, self.runs = np.ones(MAP_SIZE[::-1], np.float32), 0.0, 0
        self.offset = 20

    def outputs(self, image, rays):
        self.runs += 1
        shape, colour = MAP_SIZE[::-1], (*COLOUR_SIZE[::-1], 3)
        depth = cv2.GaussianBlur(self.truth, (0, 0), 1) ** 1.3 * np.exp(0.2 * rays[..., 0])
        return [
            cv2.medianBlur(cv2.resize(image, MAP_SIZE), 5),
            np.full(WORK_SIZE[::-1], 255, np.uint8),
            np.eye(3, dtype=np.float32),
            np.ones(colour, np.float32),
            np.full(colour, self.offset, np.float32),
            depth * np.float32(0.3 + 0.02 * (self.runs % 3)),
            np.full((*shape, 3), (0, 0, -1), np.float32),
            np.full(shape, self.open_water, np.float32),
            np.full(shape, 0.7, np.float32),
        ]


def cruise(time):
    return Pose.from_rotation_vector((0, 0.05 * time, 0.02 * time), (0.5 * time, 0, 0.2 * time))


class Film:
    """Shows the room to a VideoPipeline."""

    def __init__(self, camera=CAMERA, **options):
        self.camera, self.network = camera, Guesser()
        self.video = VideoPipeline(camera, backend=self.network, **options)

    def frame(self, time, pose, edit=None):
        """`edit(time, rgb, depth)` may draw on both."""
        rgb, depth = render(self.camera, pose)
        if edit:
            edit(time, rgb, depth)
        self.network.truth = self.truth = cv2.resize(depth, MAP_SIZE)
        return self.video(rgb, time)

    def play(self, times, path=cruise, edit=None):
        return [self.frame(time, path(time), edit) for time in times]

    def errors(self, result):
        """Of the last frame's log depth, after the best factor."""
        errors = np.log(result.relative_depth / self.truth)
        return np.abs(errors - np.median(errors[np.isfinite(errors)]))
