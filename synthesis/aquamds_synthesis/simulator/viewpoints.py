"""Where cameras are put."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Floats, Size
from aquamds_synthesis.draws import Rng, log_uniform
from aquamds_synthesis.simulator.scene import Scene
from aquamds_synthesis.simulator.terrain import Terrain

# Degrees below the horizontal, and each look's share of the frames when none is asked for.
LOOKS = {"forward": (-5, 25), "oblique": (20, 55), "down": (55, 90)}
_SHARES = (0.38, 0.38, 0.24)
_TANK_SHARES = (0.7, 0.25, 0.05)
_ACROSS = np.outer(np.linspace(-2, 2, 15), (1, 0))
# The optical frame (z ahead, y down) in a body frame (x ahead, z up).
OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def pose_of(position: Floats, yaw: float, pitch: float, roll: float) -> Floats:
    """A body's 4 x 4 pose. Angles are in degrees, and a positive pitch looks down."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("ZYX", (yaw, pitch, roll), degrees=True).as_matrix()
    pose[:3, 3] = position
    return pose


def optical(body: Floats) -> Floats:
    pose = body.copy()
    pose[:3, :3] = body[:3, :3] @ OPTICAL
    return pose


def draw_viewpoint(
    rng: Rng, scene: Scene, size: Size, look: str | None = None, roll: float | None = None
) -> tuple[Camera, Floats]:
    """A camera in free water with something to see. `roll` is the largest roll, in degrees."""
    camera = Camera.from_field_of_view(*size, 40 * 2.75 ** rng.random() ** 1.3)  # to 110 degrees
    terrain, tank = scene.terrain, scene.terrain.kind == "tank"
    pitches = LOOKS[look or rng.choice(list(LOOKS), p=_TANK_SHARES if tank else _SHARES)]
    roll = float(rng.choice([6, 25, 180], p=(0.7, 0.24, 0.06))) if roll is None else roll
    probes = np.dstack([camera.rays((12, 9)), np.ones((9, 12))])
    overhead = rng.normal(0, 0.5, (12, 3)) * (1, 1, 0) + (0, 0, 1)
    following = terrain.kind in ("canyon", "wall") and rng.random() < 0.7
    highest = 2 if following else 3.5
    for _ in range(100):
        if following:  # along the foot of the rock, which runs in y
            position = terrain.under(rng.normal(0, (0.5, 3)) + _ACROSS)
            position = position[np.argmin(position[:, 2] + rng.normal(0, 0.15, len(position)))]
            yaw = rng.choice([-90, 90]) + rng.normal(0, 18)
        else:  # mostly towards the middle, where the props are
            spot = rng.uniform(-0.9, 0.9, 2) * terrain.half_size if tank else rng.normal(0, 3, 2)
            position = terrain.under(spot[None])[0]
            yaw = math.degrees(math.atan2(-position[1], -position[0])) + rng.normal(0, 55)
        position[2] += log_uniform(rng, 0.3, 1.9) if tank else log_uniform(rng, 0.5, highest)
        pose = optical(pose_of(position, yaw, rng.uniform(*pitches), rng.uniform(-roll, roll)))
        depth, _, materials = scene.cast(position, probes @ pose[:3, :3].T)
        if (
            depth.min() > 0.4
            and np.mean(depth < 12) > 0.3
            and (not tank or len(np.unique(materials)) > 3)  # more than a bare wall and floor
            and not scene.blocked(position, overhead).all()
        ):
            break
    return camera, pose


class Track:
    """A vehicle's loop round the middle of a terrain, at a gently changing altitude."""

    SPEED = 0.5  # metres a second

    def __init__(self, rng: Rng, terrain: Terrain) -> None:
        self._radius = rng.uniform(4, 6)
        self._angles = np.linspace(0, 2 * np.pi, 256, endpoint=False)
        self.path = terrain.under(
            self._radius * np.column_stack([np.cos(self._angles), np.sin(self._angles)])
        )
        ground = ndimage.maximum_filter1d(self.path[:, 2], 31, mode="wrap")
        altitude = rng.uniform(1.1, 2.0) + 0.3 * np.sin(3 * self._angles + rng.uniform(0, 7))
        self.path[:, 2] = ndimage.gaussian_filter1d(ground, 10, mode="wrap") + altitude

    def pose(self, seconds: float) -> Floats:
        angle = seconds * self.SPEED / self._radius
        z = np.interp(angle, self._angles, self.path[:, 2], period=2 * np.pi)
        position = np.array([self._radius * math.cos(angle), self._radius * math.sin(angle), z])
        sway = 2 * math.sin(0.9 * seconds), 3 * math.sin(0.6 * seconds)
        return pose_of(position, math.degrees(angle) + 105, *sway)
