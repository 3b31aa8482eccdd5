"""One smooth dive, with a vehicle's sensors, written as a bag."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Floats, Size
from aquamds_ros.io import codecs
from aquamds_ros.io.message_spec import MessageSpec, spec_of
from aquamds_ros.ros import messages
from aquamds_ros.settings import DvlSettings
from aquamds_synthesis.simulator.render import render
from aquamds_synthesis.simulator.scene import Scene
from aquamds_synthesis.simulator.terrain import Terrain
from aquamds_synthesis.simulator.viewpoints import Track, optical, pose_of
from aquamds_synthesis.wide.conditions import draw_conditions, preset
from aquamds_synthesis.wide.single import submerge_one, typical_range

TILTS = {"forward": 20, "oblique": 45, "down": 90}  # degrees below the horizontal
BODY, CAMERA = "base_link", "camera_optical_frame"
EPOCH = 1_700_000_000 * 10**9
NOISE, DROPPED, SPIKES = 0.02, 0.1, 0.02  # the altimeter's relative error, and shares of readings


class Dive:
    def __init__(
        self,
        seed: int,
        size: Size,
        look: str = "forward",
        water: str = "clear",
        kind: str = "plain",
    ) -> None:
        self._rng = rng = np.random.default_rng(seed)
        terrain = Terrain(rng, kind)
        self._track = Track(rng, terrain)
        self._scene = Scene(rng, terrain, self._track.path)
        self.camera = Camera.from_field_of_view(*size, rng.uniform(60, 85))
        self.mounts = {
            CAMERA: optical(pose_of(np.array([0.2, 0, 0]), 0, TILTS[look], 0)),
            "altimeter": pose_of(np.array([0, 0, -0.1]), 0, 90, 0),  # x down
            "dvl": pose_of(np.array([-0.1, 0, -0.1]), 0, 0, 180),  # z down
        }
        view = render(self._scene, self.camera, self._pose(CAMERA, 0))
        self._conditions = replace(
            preset(draw_conditions(rng, typical_range(view.depth)), water), compression=0.0
        )

    def _pose(self, frame: str, seconds: float) -> Floats:
        return self._track.pose(seconds) @ self.mounts[frame]

    def frame(self, seconds: float) -> tuple[Bytes, Floats]:
        """The image, and true depth in metres: +inf on open water."""
        pose = self._pose(CAMERA, seconds)
        view = render(self._scene, self.camera, pose)
        image, open_water = submerge_one(
            view.clean, view.depth, self.camera, pose, self._conditions, self._rng
        )
        return image, np.where(open_water, np.float32(np.inf), view.depth)

    def _ranges(self, frame: str, seconds: float, beams: Floats) -> Floats:
        """Noisy, and -1 where a beam drops out."""
        pose = self._pose(frame, seconds)
        ranges = self._scene.cast(pose[:3, 3], beams @ pose[:3, :3].T).distance
        ranges = ranges * self._rng.normal(1, NOISE, len(beams))
        ranges[self._rng.random(len(beams)) < SPIKES] *= self._rng.uniform(0.2, 4)
        return np.where((self._rng.random(len(beams)) < DROPPED) | np.isinf(ranges), -1.0, ranges)

    def altimeter(self, seconds: float, stamp: int) -> MessageSpec:
        distance = float(self._ranges("altimeter", seconds, np.eye(3)[:1])[0])
        return spec_of(
            "sensor_msgs/Range",
            header=messages.header(stamp, "altimeter"),
            radiation_type=0,
            field_of_view=0.1,
            min_range=0.2,
            max_range=30.0,
            range=distance,
            variance=(NOISE * distance) ** 2,
        )

    def dvl(self, seconds: float, stamp: int) -> MessageSpec:
        tilt, azimuths = math.radians(DvlSettings.beam_angle), np.radians(DvlSettings.beam_azimuths)
        beams = np.column_stack(
            [
                math.sin(tilt) * np.cos(azimuths),
                math.sin(tilt) * np.sin(azimuths),
                np.full(4, math.cos(tilt)),
            ]
        )
        ranges = self._ranges("dvl", seconds, beams)
        good = ranges > 0
        now, soon = self._pose("dvl", seconds), self._pose("dvl", seconds + 0.01)
        velocity = (soon[:3, 3] - now[:3, 3]) @ now[:3, :3] / 0.01
        return spec_of(
            "marine_acoustic_msgs/Dvl",
            header=messages.header(stamp, "dvl"),
            velocity_mode=1,
            dvl_type=0,
            velocity=messages.vector(velocity.tolist()),
            velocity_covar=np.full(9, -1.0),
            altitude=float(ranges[good].mean() * math.cos(tilt)) if good.any() else -1.0,
            course_gnd=math.atan2(velocity[1], velocity[0]),
            speed_gnd=math.hypot(velocity[0], velocity[1]),
            num_good_beams=int(good.sum()),
            sound_speed=1500.0,
            beam_ranges_valid=True,
            beam_velocities_valid=bool(good.sum() >= 3),
            beam_unit_vec=[messages.vector(beam) for beam in beams.tolist()],
            range=ranges.astype(np.float64),
            range_covar=np.full(4, -1, np.float32),
            beam_quality=good.astype(np.float32),
            beam_velocity=(beams @ velocity).astype(np.float32),
            beam_velocity_covar=np.full(4, -1, np.float32),
        )

    def messages(
        self, count: int, rate: float, dvl: bool, compact: bool
    ) -> Iterator[tuple[str, int, MessageSpec]]:
        """Topic, time and message. `compact` sends JPEG and leaves out the truth."""
        links = [
            (
                messages.header(EPOCH, BODY),
                name,
                pose[:3, 3].tolist(),
                Rotation.from_matrix(pose[:3, :3]).as_quat().tolist(),
            )
            for name, pose in self.mounts.items()
        ]
        yield "/tf_static", EPOCH, messages.transforms(links)
        for index in tqdm(range(count), unit="frame", disable=None):
            seconds = index / rate
            stamp = EPOCH + round(seconds * 1e9)
            head = messages.header(stamp, CAMERA)
            image, depth = self.frame(seconds)
            yield "/camera_info", stamp, messages.camera_info(head, self.camera)
            yield "/range", stamp, self.altimeter(seconds, stamp)
            if dvl:
                yield "/dvl", stamp, self.dvl(seconds, stamp)
            # Recorded a little later than its stamp, as from a real camera.
            if compact:
                yield (
                    "/image/compressed",
                    stamp + 10**6,
                    messages.jpeg(head, codecs.encode(image, ".jpg", 75)),
                )
            else:
                yield "/image", stamp + 10**6, messages.image(head, image, "rgb8")
                yield "/truth/depth", stamp + 10**6, messages.image(head, depth, "32FC1")


def write_bag(path: Path, dive: Dive, count: int, rate: float, dvl: bool, compact: bool) -> None:
    from aquamds_ros.io.bags.writer import BagWriter

    with closing(BagWriter(path)) as bag:
        for message in dive.messages(count, rate, dvl, compact):
            bag.write(*message)
