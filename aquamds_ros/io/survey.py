"""Sorts what the user names, be it a camera's whole card, into photos, clips and bags."""

import mimetypes
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from aquamds_ros.core.errors import InputError
from aquamds_ros.io import folders, images
from aquamds_ros.io.bags.reader import storage_files, storage_format
from aquamds_ros.io.sources import Frame, Selection, VideoSource

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts"} | {
    *(".mpg", ".mpeg", ".vob", ".mxf", ".wmv", ".asf", ".flv", ".3gp", ".dv", ".gif", ".ogv"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".insv", ".360"),
}
# A camera's small copies of its own clips, and files that are not worth opening to find out.
_NOT_FOOTAGE = {".lrv", ".lrf", ".thm", ".svg", ".ico", ".yaml", ".yml", ".npy", ".ply", ".tum"}
_METADATA = "metadata.yaml"


@dataclass
class Survey:
    """In order, by names that keep subfolders. No two photos or recordings share one."""

    photos: dict[str, Path] = field(default_factory=dict)
    clips: dict[str, Path] = field(default_factory=dict)
    bags: dict[str, Path] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)  # what may be footage, with the reason
    passed_over: list[Path] = field(default_factory=list)  # what is not footage


def survey(inputs: Sequence[Path], is_result: Callable[[Path, Path], bool]) -> Survey:
    """`is_result(folder, file)` tells an earlier run's output from footage."""
    found = Survey()
    kinds: dict[Path, tuple[dict[str, Path], Path]] = {}
    for prefix, path in _prefixes(inputs).items():
        if path.is_dir():
            prefix = prefix if len(inputs) > 1 else Path()
            for relative, kind in _contents(path, found, is_result):
                shown = prefix / relative
                kinds[shown if shown.name else Path(path.resolve().name)] = kind, path / relative
        elif (own := _kind_of(path, found, named=True)) is not None:
            kinds[prefix] = own, path
    for are_photos in (True, False):
        alike = [shown for shown in kinds if (kinds[shown][0] is found.photos) == are_photos]
        for name, shown in folders.unique_names(alike).items():
            kind, path = kinds[shown]
            kind[name] = path
    return found


def _prefixes(inputs: Sequence[Path]) -> dict[Path, Path]:
    """Each input by its own name, or if that is not enough, with the folders above it."""
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path} does not exist")
    paths = {Path(os.path.normpath(path.absolute())): path for path in inputs}
    if len({path.name.casefold() for path in paths}) == len(paths):
        return {Path(absolute.name): path for absolute, path in paths.items()}
    root = os.path.commonpath([path.parent for path in paths])
    return {absolute.relative_to(root): path for absolute, path in paths.items()}


def _contents(
    folder: Path, found: Survey, is_result: Callable[[Path, Path], bool]
) -> Iterator[tuple[Path, dict[str, Path]]]:
    """Each piece of footage, relative to the folder, with where it belongs in `found`."""
    listed = folders.walk(folder, lambda error: found.unread.append(str(error)))
    files = sorted((f for f in listed if not is_result(folder, f)), key=folders.natural_order)
    is_companion = folders.is_companion([f for f in files if f.suffix.lower() in images.SUFFIXES])
    is_bag = _METADATA in map(str, files) and bool(storage_files(folder))
    storage = defaultdict(list)
    for file in files:
        path = folder / file
        kind = _kind_of(path, found) if path.is_file() and not is_companion(file) else None
        if not path.exists():
            found.unread.append(f"{path} is a link to nothing")
        elif kind is found.bags:
            storage[file.parent].append(file)
        elif kind is not None and is_bag:
            found.unread.append(f"{path} lies in a bag's folder; give it by itself")
        elif kind is not None:
            yield file, kind
        elif file.name != _METADATA:
            found.passed_over.append(path)
    for parent, parts in storage.items():
        # The files of one format in one folder are one recording that was split.
        split = len(set(map(storage_format, parts))) == 1
        whole = split and (len(parts) > 1 or parent / _METADATA in files)
        yield from ((path, found.bags) for path in ([parent] if whole else parts))


def _kind_of(path: Path, found: Survey, named: bool = False) -> dict[str, Path] | None:
    """A file that was `named` is opened whatever it seems to be, so that the reason is given."""
    suffix, medium = path.suffix.lower(), mimetypes.guess_type(path.name)[0] or ""
    if suffix in images.SUFFIXES | images.RAW_SUFFIXES:
        return found.photos
    if storage_format(path) or (named and path.name == _METADATA and storage_files(path)):
        return found.bags
    if suffix in VIDEO_SUFFIXES:
        return found.clips
    if named:
        return found.photos if images.is_image(path) else found.clips
    if suffix in _NOT_FOOTAGE or medium.startswith(("text", "audio")) or medium.endswith("json"):
        return None
    if medium.startswith("image") or images.is_image(path):
        return found.photos
    return found.clips if medium.startswith("video") or _has_a_frame(path) else None


def _has_a_frame(path: Path) -> bool:
    with suppress(InputError, OSError), closing(VideoSource(path).events(Selection())) as events:
        return isinstance(next(events, None), Frame)
    return False
