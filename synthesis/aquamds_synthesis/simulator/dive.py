"""One dive, with a vehicle's sensors, written as a bag."""

import heapq
import math
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Floats, Size
from aquamds_ros.core.pose import Pose
from aquamds_ros.io import codecs
from aquamds_ros.io.message_spec import MessageSpec, spec_of
from aquamds_ros.ros import messages
from aquamds_synthesis.simulator import instruments
from aquamds_synthesis.simulator.dive_scene import DiveScene
from aquamds_synthesis.simulator.foreground import DriftingSnow, draw_overlay
from aquamds_synthesis.simulator.instruments import BODY, EPOCH, stamp_of
from aquamds_synthesis.simulator.render import render
from aquamds_synthesis.simulator.routes import draw_route
from aquamds_synthesis.simulator.terrain import Terrain
from aquamds_synthesis.simulator.viewpoints import optical, pose_of
from aquamds_synthesis.wide.conditions import draw_conditions, preset
from aquamds_synthesis.wide.single import submerge_one, typical_range

TILTS = {"forward": 20, "oblique": 45, "down": 90}  # degrees below the horizontal
CAMERA = "camera_optical_frame"
_MOUNTS = {
    "altimeter": Pose.from_matrix(pose_of(np.array([0, 0, -0.1]), 0, 90, 0)),  # x down
    "dvl": Pose.from_matrix(pose_of(np.array([-0.1, 0, -0.1]), 0, 0, 180)),  # z down
    BODY: Pose(),
}
_TILT_SWING, _TILT_PERIOD = 15.0, 8.0  # degrees either way, and seconds
_TF_RATE = 20.0
_DENSE_SNOW = 60.0  # particles in a cubic metre
_CAMERA_LATENCY = 10**6  # nanoseconds from a frame's stamp to its recording

Record = tuple[str, int, MessageSpec]  # topic, time of recording, message


class Dive:
    """`route` is loop, manoeuvres, survey, wall or net.

    `hazards` may hold snow, fish, caustics, overlay and tilt. The water may have its own light
    snow or caustics besides.
    """

    def __init__(
        self,
        seed: int,
        size: Size,
        look: str = "forward",
        water: str = "clear",
        kind: str = "plain",
        route: str = "loop",
        hazards: Collection[str] = (),
    ) -> None:
        rng = np.random.default_rng(seed)
        self._seed, self._tilt, self._hazards = seed, TILTS[look], hazards
        terrain = Terrain(rng, kind)
        self._route = draw_route(route, rng, terrain)
        barrier = route if route in ("wall", "net") else ""
        self._scene = DiveScene(rng, terrain, self._route, barrier, "fish" in hazards)
        self.camera = Camera.from_field_of_view(*size, rng.uniform(60, 85))
        view = render(self._scene, self.camera.resized((80, 60)), self.pose(0).matrix)
        drawn = preset(draw_conditions(rng, typical_range(view.depth)), water)
        self._snow = DriftingSnow(rng, _DENSE_SNOW if "snow" in hazards else drawn.snow)
        caustics = 0.45 if "caustics" in hazards else drawn.caustics
        self._conditions = replace(drawn, compression=0.0, snow=0.0, caustics=caustics)

    def body_from(self, frame: str, seconds: float) -> Pose:
        if frame != CAMERA:
            return _MOUNTS[frame]
        swing = _TILT_SWING * math.sin(2 * math.pi * seconds / _TILT_PERIOD)
        tilt = self._tilt + ("tilt" in self._hazards) * swing
        return Pose.from_matrix(optical(pose_of(np.array([0.2, 0, 0]), 0, tilt, 0)))

    def pose(self, seconds: float, frame: str = CAMERA) -> Pose:
        """The true world_from_frame, in metres."""
        return Pose.from_matrix(self._route.pose(seconds)) @ self.body_from(frame, seconds)

    def frame(self, seconds: float) -> tuple[Bytes, Floats]:
        """The image, and true depth in metres: +inf on open water, and NaN under the overlay."""
        self._scene.seconds, pose = seconds, self.pose(seconds).matrix
        view = render(self._scene, self.camera, pose)
        # Only the caustics depend on where the camera is, so moving it makes them sway.
        swayed = pose.copy()
        swayed[:2, 3] += 0.2 * math.sin(2.1 * seconds), 0.2 * math.sin(2.9 * seconds)
        rng = np.random.default_rng((self._seed, stamp_of(seconds)))
        image, water = submerge_one(
            view.clean, view.depth, self.camera, swayed, self._conditions, rng
        )
        image = self._snow.draw(image, view.depth, self.camera, pose, seconds)
        depth = np.where(water, np.float32(np.inf), view.depth)
        if "overlay" in self._hazards:
            image, hidden = draw_overlay(image, seconds)
            depth[hidden] = np.nan
        return image, depth

    def messages(
        self, count: int, rate: float, dvl: bool, compact: bool, odometry: bool = False
    ) -> Iterator[Record]:
        """In the order of recording. `compact` sends JPEG and leaves out the truth."""
        moving = [CAMERA] if "tilt" in self._hazards else []
        fixed = [frame for frame in (CAMERA, "altimeter", "dvl") if frame not in moving]
        yield "/tf_static", EPOCH, self._transforms(fixed, 0)
        rngs = [np.random.default_rng((self._seed, number)) for number in range(3)]
        sensors: list[instruments.Altimeter | instruments.Dvl | instruments.DeadReckoning]
        sensors = [
            instruments.Altimeter(rngs[0], self._scene, partial(self.pose, frame="altimeter"))
        ]
        if dvl:
            sensors.append(instruments.Dvl(rngs[1], self._scene, partial(self.pose, frame="dvl")))
        if odometry:
            sensors.append(instruments.DeadReckoning(rngs[2], partial(self.pose, frame=BODY)))
        end = (count - 1) / rate
        streams = [self._stream(one.topic, one.rate, end, one.message) for one in sensors]
        if moving:
            streams.append(self._stream("/tf", _TF_RATE, end, partial(self._transforms, moving)))
        yield from heapq.merge(
            *streams, self._frames(count, rate, compact), key=lambda record: record[1]
        )

    def _stream(
        self, topic: str, rate: float, end: float, message: Callable[[float], MessageSpec]
    ) -> Iterator[Record]:
        for index in range(math.floor(end * rate + 1e-6) + 1):
            self._scene.seconds = seconds = index / rate
            yield topic, stamp_of(seconds), message(seconds)

    def _transforms(self, frames: list[str], seconds: float) -> MessageSpec:
        head = messages.header(stamp_of(seconds), BODY)
        mounts = {frame: self.body_from(frame, seconds) for frame in frames}
        return messages.transforms(
            (head, frame, pose.translation.tolist(), pose.quaternion)
            for frame, pose in mounts.items()
        )

    def _frames(self, count: int, rate: float, compact: bool) -> Iterator[Record]:
        for index in tqdm(range(count), unit="frame", disable=None):
            seconds, stamp = index / rate, stamp_of(index / rate)
            head, recorded = messages.header(stamp, CAMERA), stamp + _CAMERA_LATENCY
            image, depth = self.frame(seconds)
            yield "/camera_info", stamp, messages.camera_info(head, self.camera)
            if compact:
                jpeg = codecs.encode(image, ".jpg", 70)
                yield "/image/compressed", recorded, messages.jpeg(head, jpeg)
                continue
            truth = spec_of(
                "geometry_msgs/PoseStamped",
                header=messages.header(stamp, "world"),
                pose=instruments.pose_spec(self.pose(seconds)),
            )
            yield "/image", recorded, messages.image(head, image, "rgb8")
            yield "/truth/pose", recorded, truth
            yield "/truth/depth", recorded, messages.image(head, depth, "32FC1")


def write_bag(
    path: Path,
    dive: Dive,
    count: int,
    rate: float,
    dvl: bool,
    compact: bool,
    odometry: bool = False,
) -> None:
    from aquamds_ros.io.bags.writer import BagWriter

    with closing(BagWriter(path)) as bag:
        for record in dive.messages(count, rate, dvl, compact, odometry):
            bag.write(*record)
