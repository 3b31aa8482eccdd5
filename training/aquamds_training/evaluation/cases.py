"""Finds what is known about each image in a folder."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aquamds_ros.core.errors import InputError
from aquamds_ros.io.images import find_images, read_map
from aquamds_synthesis import rgbd
from aquamds_training.evaluation.layouts import OURS, Layout, find_layouts, subfolders

_DEPTH_FOLDERS = {"depth", "depths", "truth", "gt"}


class Case(NamedTuple):
    name: str
    image: Path
    depth: Path | None
    clean: Path | None
    grey_patches: list[list[int]]
    layout: Layout = OURS


def _grey_patches(folder: Path) -> dict[str, list[list[int]]]:
    path = folder / "grey_patches.json"
    if not path.exists():
        return {}
    try:
        return {
            name: [[int(x0), int(y0), int(x1), int(y1)] for x0, y0, x1, y1 in boxes]
            for name, boxes in json.loads(path.read_bytes()).items()
        }
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} must map file names to lists of [x0, y0, x1, y1]: {error}"
        ) from error


def find_cases(folder: Path, depth_folder: Path | None, clean_folder: Path | None) -> list[Case]:
    """With no truth at all, every image: NIQE and chroma need none."""
    if not (depth_folder or clean_folder) and (found := list(find_layouts(folder))):
        return [case for layout, root in found for case in _benchmark(layout, root, folder)]
    children = sorted(subfolders(folder).values(), key=lambda p: p.name.lower() in _DEPTH_FOLDERS)
    if not depth_folder and [p.name.lower() in _DEPTH_FOLDERS for p in children] == [False, True]:
        folder, truth = children
        if not clean_folder and _in_colour(truth):  # as LSUI's input/ and GT/
            clean_folder = truth
        else:
            depth_folder = truth
    return _cases(folder, depth_folder, clean_folder)


def _in_colour(folder: Path) -> bool:
    images = (path for path in sorted(folder.glob("[!.]*")) if path.suffix in (".jpg", ".png"))
    first = next(images, None)
    return first is not None and bool(np.ptp(np.atleast_3d(read_map(first)), axis=2).any())


def _benchmark(layout: Layout, root: Path, top: Path) -> list[Case]:
    folders = subfolders(root)
    truth = {layout.role: folders[layout.truth]}
    return [
        case._replace(name=(root.relative_to(top) / case.name).as_posix(), layout=layout)
        for case in _cases(folders[layout.images], truth.get("depth"), truth.get("clean"))
    ]


def _cases(folder: Path, depth_folder: Path | None, clean_folder: Path | None) -> list[Case]:
    depths, cleans = (
        rgbd.find_pairs(folder, *where)
        for where in ((depth_folder, "depth"), (clean_folder, "clean"))
    )
    for given, found in ((depth_folder, depths), (clean_folder, cleans)):
        if given and not found:
            raise InputError(f"no file in {given} has the name of an image in {folder}")
    patches = _grey_patches(folder)
    cases = [
        Case(
            name,
            path,
            depths[name][1] if name in depths else None,
            cleans[name][1] if name in cleans else None,
            patches.get(path.name, []),
        )
        for name, path in find_images(folder).items()
    ]
    return [case for case in cases if case.depth or case.clean or case.grey_patches] or cases
