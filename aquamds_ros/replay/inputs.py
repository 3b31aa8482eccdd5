"""Opens whatever the user names: photos, videos, bags, folders of them, or a stream."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from aquamds_ros.core.errors import InputError
from aquamds_ros.io import manifest
from aquamds_ros.io.sources import ImageSource, Source, VideoSource
from aquamds_ros.io.survey import Survey, survey
from aquamds_ros.replay import summary

Topics = Mapping[str, str | None]  # from the node's input names to a bag's topics


def find_footage(inputs: Sequence[Path]) -> Survey:
    """Someone who keeps results inside a folder does not want those processed in turn."""

    @cache
    def recorded(folder: Path) -> set[Path] | None:
        """None for results that came with no record, where every file is taken for one."""
        if (folder / manifest.FILE).is_file():
            return manifest.Manifest(folder, {}, overwrite=True).files
        return None if summary.is_ours(folder / summary.FILE) else set()

    def is_result(top: Path, file: Path) -> bool:
        if str(file) == summary.SHEET and recorded(top) != set():
            return True
        inner = (recorded(top / parent) for parent in list(file.parents)[:-1])
        return any(files is None or top / file in files for files in inner)

    found = survey(inputs, is_result)
    if not (found.photos or found.clips or found.bags):
        raise InputError(
            found.unread[0] if found.unread else f"{inputs[0]} holds no images, videos or bags"
        )
    return found


def open_recording(path: Path, is_bag: bool, topics: Topics, bit_depth: int) -> Source:
    if not is_bag:
        return VideoSource(path, bit_depth)
    from aquamds_ros.replay.bag_source import BagSource

    return BagSource(path, topics, bit_depth)


def open_source(path: Path, topics: Topics | None = None, bit_depth: int = 0) -> Source:
    """For a command that takes one recording, or photos. The rest of a folder is its `losses`.

    `topics` is for a bag whose types do not settle them.
    """
    found = find_footage([path])
    recordings = [*found.clips.values(), *found.bags.values()]
    if found.photos:
        source: Source = ImageSource(found.photos, bit_depth)
        found.unread += [f"{other} is not a photo; give it by itself" for other in recordings]
    elif len(recordings) > 1:
        names = ", ".join([*found.clips, *found.bags])
        raise InputError(f"{path} holds several recordings; give one of them: {names}")
    else:
        source = open_recording(recordings[0], bool(found.bags), topics or {}, bit_depth)
    source.unread = tuple(found.unread)
    return source
