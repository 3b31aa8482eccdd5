"""What the benchmarks share."""

import argparse
from pathlib import Path

import numpy as np

from aquamds_ros.core.arrays import size_of
from aquamds_ros.io.images import find_images, read_image
from aquamds_ros.io.sources import Frame, Selection
from aquamds_ros.replay.inputs import open_source
from aquamds_synthesis import phiswid, rgbd, spectra
from aquamds_training.data.samples import split
from aquamds_training.evaluation.scoring import visible_depth


def parser(description):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, default=Path("data"), help="the real data's folder")
    options.add_argument("--model", help="an ONNX model (default: the shipped one)")
    return options


def with_truth(folder):
    """Each frame, with its depth in metres and its camera."""
    for image, depth in rgbd.find_pairs(folder, None).values():
        rgb = read_image(image)
        yield rgb, visible_depth(image, depth), rgbd.read_camera(image, size_of(rgb))


def held_out(folder):
    """What the recipes' `held_out: 0.1` keeps from training."""
    return split(list(find_images(folder).values()), 0.1)[1]


def paper_pairs(data, water_types=(None,)):
    """Underwater and clean, in PHISWID's own mode, from scenes that no recipe trains on."""
    rng, cameras = np.random.default_rng(1), spectra.plausible_cameras()
    for image in held_out(data / "rgbd"):
        clean = read_image(image)
        size = size_of(clean)
        depth = rgbd.filled(rgbd.read_depth(rgbd.beside(image, "depth.png")), size)
        for water_type in water_types:
            shift = phiswid.draw_shift(rng, cameras, water_type)
            particles = phiswid.draw_particles(rng, size)
            yield phiswid.synthesise(clean, depth, shift, particles, cameras), clean


def clip(path):
    return (one.rgb for one in open_source(path).events(Selection()) if isinstance(one, Frame))


def show(name, value, digits=3):
    print(f"{name:64}{np.array2string(np.round(value, digits), suppress_small=True)}", flush=True)
