"""Public benchmarks, as their authors lay them out."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from aquamds_synthesis import rgbd


class Layout(NamedTuple):
    images: str  # the names of folders that lie side by side, in lower case
    truth: str
    role: str = "depth"  # or "clean"
    marks: tuple[str, ...] = ()  # further folders that must be there
    metres_per_level: float = rgbd.MILLIMETRE
    masks: tuple[str, ...] = ()  # folders of images that are 0 where depth is not to be scored
    calibrations: str = ""  # a folder of `fx,fy,cx,cy` text files
    linear: bool = False  # the images have no gamma


OURS = Layout("", "")
_IBIMS_MASKS = ("mask_invalid", "mask_transp")
_LAYOUTS = (
    # iBims-1
    Layout("rgb", "depth", "depth", _IBIMS_MASKS, 50 / 65535, _IBIMS_MASKS, "calib"),
    # USOD10K, whose GT folder holds salient objects and not depth
    Layout("rgb", "depth", marks=("gt",)),
    # Sea-thru
    Layout("linearpng", "depth", linear=True),
    Layout("linearpng", "depth_resized", linear=True),
    # UIEB
    Layout("raw-890", "reference-890", "clean"),
)
_SPLITS_NOT_FOR_TESTS = ("tr", "val")


def subfolders(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in sorted(folder.glob("[!.]*")) if path.is_dir()}


def find_layouts(folder: Path, levels: int = 2) -> Iterator[tuple[Layout, Path]]:
    """Each benchmark folder at or a little below this one. Of USOD10K's splits, only the test's."""
    children = subfolders(folder)
    for layout in _LAYOUTS:
        if children.keys() >= {layout.images, layout.truth, *layout.marks}:
            yield layout, folder
            return
    for name, child in children.items() if levels else ():
        if name.rpartition("_")[2] not in _SPLITS_NOT_FOR_TESTS:
            yield from find_layouts(child, levels - 1)
