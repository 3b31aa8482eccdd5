"""Opens whatever the user names: an image, a folder, a video or a bag."""

from pathlib import Path

from aquamds_ros.core.errors import InputError
from aquamds_ros.io import images
from aquamds_ros.io.sources import ImageSource, Source, VideoSource
from aquamds_ros.replay import summary


def open_source(
    path: Path, topics: dict[str, str | None] | None = None, bit_depth: int = 0
) -> Source:
    """`topics` maps the node's input names to a bag's topics, where the types do not settle it."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.suffix.lower() in images.SUFFIXES and path.is_file():
        return ImageSource(path)
    from aquamds_ros.io.bags.reader import storage_files

    if storage_files(path):
        from aquamds_ros.replay.bag_source import BagSource

        return BagSource(path, topics or {}, bit_depth)
    if not path.is_dir():
        return VideoSource(path)
    # Someone who keeps results inside the folder does not want those processed in turn.
    results = [file.parent for file in path.rglob(f"*/{summary.FILE}") if summary.is_ours(file)]
    return ImageSource(path, results)
