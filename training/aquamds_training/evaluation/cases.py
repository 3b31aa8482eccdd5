"""Finds what is known about each image in a folder."""

import json
from pathlib import Path
from typing import NamedTuple

from aquamds_ros.core.errors import InputError
from aquamds_ros.io.images import find_images
from aquamds_synthesis import rgbd

_DEPTH_FOLDERS = {"depth", "depths", "truth", "gt"}


class Case(NamedTuple):
    name: str
    image: Path
    depth: Path | None
    clean: Path | None
    grey_patches: list[list[int]]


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
    children = sorted(
        (p for p in folder.glob("[!.]*") if p.is_dir()),
        key=lambda p: p.name.lower() in _DEPTH_FOLDERS,
    )
    if not depth_folder and [p.name.lower() in _DEPTH_FOLDERS for p in children] == [False, True]:
        folder, depth_folder = children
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
