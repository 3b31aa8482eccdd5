"""One RGB-D image, written as clean and underwater pairs."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Floats, Size, size_of
from aquamds_ros.core.errors import InputError, about
from aquamds_ros.io.images import read_image, write_image
from aquamds_synthesis import dataset, phiswid, rgbd, spectra
from aquamds_synthesis.draws import Rng


def write_pairs(
    stems: list[Path],
    name: str,
    image_file: Path,
    depth_file: Path,
    *,
    seed: int,
    number: int,
    paper: bool,
    snow: bool,
    size: Size | None,
    cameras: spectra.Cameras,
) -> None:
    clean, measured = read_image(image_file), rgbd.read_depth(depth_file)
    with about(depth_file):
        if abs(clean.shape[0] * measured.shape[1] / clean.shape[1] / measured.shape[0] - 1) > 0.05:
            raise InputError(
                f"its shape {size_of(measured)} is not that of the image, {size_of(clean)}"
            )
        camera = rgbd.read_camera(image_file, size_of(clean)).resized(size or size_of(clean))
        depth = rgbd.filled(measured, camera.size)
    clean = cv2.resize(clean, camera.size, interpolation=cv2.INTER_AREA)
    measured = cv2.resize(measured, camera.size, interpolation=cv2.INTER_NEAREST_EXACT)
    for index, stem in enumerate(stems):
        rng = np.random.default_rng((seed, number, index))
        if paper:
            water_type = phiswid.WATER_TYPES[index % 7] if len(stems) >= 7 else None
            image, drawn = _paper(rng, clean, depth, water_type, snow, cameras)
        else:
            image, drawn = _wide(rng, clean, depth, camera, snow, cameras)
        write_image(stem.with_suffix(".png"), image)
        write_image(stem.with_suffix(".clean.png"), clean)
        rgbd.write_depth(stem.with_suffix(".depth.png"), measured)
        dataset.write_json(
            stem.with_suffix(".json"), rgbd.intrinsics(camera) | {"source": name} | drawn
        )


def _paper(
    rng: Rng,
    clean: Bytes,
    depth: Floats,
    water_type: str | None,
    snow: bool,
    cameras: spectra.Cameras,
) -> tuple[Bytes, dict[str, Any]]:
    shift = phiswid.draw_shift(rng, cameras, water_type)
    particles = phiswid.draw_particles(rng, size_of(clean)) if snow else {}
    return phiswid.synthesise(clean, depth, shift, particles, cameras), {
        "water": asdict(shift),
        "particles": particles,
    }


def _wide(
    rng: Rng, clean: Bytes, depth: Floats, camera: Camera, snow: bool, cameras: spectra.Cameras
) -> tuple[Bytes, dict[str, Any]]:
    from aquamds_synthesis.wide.conditions import draw_conditions
    from aquamds_synthesis.wide.single import LEVEL, submerge_one, typical_range

    conditions = draw_conditions(rng, typical_range(depth), cameras)
    conditions = conditions if snow else replace(conditions, snow=0.0)
    return submerge_one(clean, depth, camera, LEVEL, conditions, rng)[0], {
        "water": asdict(conditions)
    }
