"""What the benchmarks share."""

import argparse
from pathlib import Path

import numpy as np

from aquamds_ros import frames
from aquamds_ros.offline.pictures import read_picture
from aquamds_ros.offline.sources import Selection, open_source
from aquamds_synthesis import rgbd


def parser(description):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, default=Path("data"), help="the real data's folder")
    options.add_argument("--model", help="an ONNX model (default: the shipped one)")
    return options


def with_truth(folder):
    """Each frame, with its depth in metres and its camera."""
    for picture, depth in rgbd.find_pairs(folder, None).values():
        rgb = read_picture(picture)
        yield rgb, rgbd.read_depth(depth), rgbd.read_camera(picture, frames.size_of(rgb))


def clip(path, seconds=np.inf):
    return (frame.rgb for frame in open_source(path).events(Selection(end=seconds)))


def show(name, value, digits=3):
    print(f"{name:64}{np.array2string(np.round(value, digits), suppress_small=True)}", flush=True)
