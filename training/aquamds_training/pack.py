"""Shrinks the real training data to some 45 MB, for carrying to a GPU machine with no network.

python -m aquamds_training.pack LABELLED RGBD OUT
"""

import sys
from pathlib import Path

import cv2

from aquamds_ros.core.arrays import Bytes
from aquamds_ros.io import codecs
from aquamds_ros.io.images import find_images, read_image, read_map
from aquamds_synthesis import rgbd
from aquamds_training import labels
from aquamds_training.data.samples import shrunk

_LABEL_SIZE = (96, 72)


def _write_jpeg(path: Path, rgb: Bytes, quality: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(codecs.encode(shrunk(rgb, 304), ".jpg", quality).data)


def _write_map(path: Path, values: Bytes) -> None:
    small = cv2.resize(values, _LABEL_SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
    path.write_bytes(cv2.imencode(".png", small, [cv2.IMWRITE_PNG_COMPRESSION, 9])[1].data)


def pack(labelled: Path, in_air: Path, target: Path) -> None:
    for name, image in find_images(labelled).items():
        packed = target / "labelled" / f"{name}.jpg"
        _write_jpeg(packed, read_image(image), 66)
        _write_map(
            labels.depth_path(packed, labels.BEST),
            read_map(labels.depth_path(image, labels.BEST)),
        )
        if (mask := rgbd.beside(image, "water.png")).exists():
            _write_map(rgbd.beside(packed, "water.png"), read_map(mask))
    for name, (image, depth) in rgbd.find_pairs(in_air, None).items():
        packed = target / "rgbd" / f"{name}.jpg"
        _write_jpeg(packed, read_image(image), 80)
        rgbd.write_depth(
            rgbd.beside(packed, "depth.png"),
            rgbd.filled(rgbd.read_depth(depth), (160, 120)).round(2),
        )


if __name__ == "__main__":
    pack(*map(Path, sys.argv[1:]))
