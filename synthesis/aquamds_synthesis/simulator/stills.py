"""Unrelated views of many scenes, written with their truth."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from aquamds_ros.core.arrays import Size
from aquamds_ros.io.images import write_image
from aquamds_synthesis import dataset, rgbd
from aquamds_synthesis.simulator.render import render
from aquamds_synthesis.simulator.scene import Scene
from aquamds_synthesis.simulator.terrain import KINDS, Terrain
from aquamds_synthesis.simulator.viewpoints import draw_viewpoint
from aquamds_synthesis.wide.conditions import draw_conditions, preset
from aquamds_synthesis.wide.single import submerge_one, typical_range


def write_scene(
    stems: list[Path],
    seed: int,
    number: int,
    size: Size,
    look: str | None,
    roll: float | None,
    water: str,
    terrain: str | None = None,
) -> None:
    rng = np.random.default_rng((seed, number))
    kind = terrain or str(rng.choice(KINDS))
    scene = Scene(rng, Terrain(rng, kind))
    for stem in stems:
        camera, pose = draw_viewpoint(rng, scene, size, look, roll)
        view = render(scene, camera, pose)
        conditions = preset(draw_conditions(rng, typical_range(view.depth)), water)
        image, open_water = submerge_one(view.clean, view.depth, camera, pose, conditions, rng)
        write_image(stem.with_suffix(".jpg"), image)
        write_image(stem.with_suffix(".clean.png"), view.clean)
        write_image(stem.with_suffix(".water.png"), open_water * np.uint8(255))
        rgbd.write_depth(stem.with_suffix(".depth.png"), view.depth)
        rgbd.write_normals(stem.with_suffix(".normals.png"), view.normals)
        record = {
            "scene": number,
            "terrain": kind,
            "pose": pose.tolist(),
            "water": asdict(conditions),
        }
        dataset.write_json(stem.with_suffix(".json"), rgbd.intrinsics(camera) | record)
