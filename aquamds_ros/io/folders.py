"""Listing and naming the files of a folder."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from aquamds_ros.core.errors import InputError

_SHEETS = ("contact_sheet.jpg", "selection.jpg")  # our own overviews of a folder
# `N.depth.png` beside `N.jpg` is a map of that image, not an image of its own.
_MAP = re.compile(r"(.+)\.(depth|normals|water|clean|zoe|label-[\w-]+(\.normals)?)", re.IGNORECASE)
# What operating systems keep on a card or a disk, and do not hide from one another.
_SYSTEM = ("System Volume Information", "$RECYCLE.BIN", "lost+found", "__MACOSX", "@eaDir")
_LONGEST_NAME = 255  # bytes


def natural_order(path: Path) -> list[list[int | str]]:
    """Sorts frame2 before frame10."""
    return [
        [int(run) if index % 2 else run for index, run in enumerate(re.split(r"(\d+)", part))]
        for part in (*(part.casefold() for part in (*path.parent.parts, path.stem)), path.name)
    ]


def walk(folder: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """Files at any depth, relative to the folder, but for hidden ones. Links are followed."""
    above = {folder: {folder.resolve()}}  # for each folder, those that a link must not lead back to
    for name, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        here, visible = Path(name), []
        ancestors = above.pop(here)
        for child in folders:
            target = (here / child).resolve()
            if not child.startswith(".") and child not in _SYSTEM and target not in ancestors:
                above[here / child] = ancestors | {target}
                visible.append(child)
        folders[:] = visible
        yield from (here.relative_to(folder) / file for file in files if not file.startswith("."))


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """In order, as paths relative to the folder."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    return sorted((p for p in walk(folder) if p.suffix.lower() in suffixes), key=natural_order)


def unique_names(paths: Collection[Path]) -> dict[str, Path]:
    """Each name drops the suffix, unless that would confuse `a.jpg` with `a.png`."""
    stems = {path: path.with_suffix("").as_posix() for path in paths}
    uses = Counter(name.casefold() for path in paths for name in {stems[path], path.as_posix()})
    return {
        stem if uses[stem.casefold()] == 1 else path.as_posix(): path
        for path, stem in stems.items()
    }


def is_companion(images: Collection[Path]) -> Callable[[Path], bool]:
    """Tells which of these images are maps of the others, or overviews of them."""
    names = {name.as_posix().casefold() for path in images for name in (path, path.with_suffix(""))}

    def test(path: Path) -> bool:
        match = _MAP.fullmatch(path.with_suffix("").as_posix().casefold())
        return path.name in _SHEETS or bool(match and match[1] in names)

    return test


def with_ending(name: str, ending: str) -> str:
    """`name + ending`. If no disk would take that, the end of the name gives way to a checksum."""
    folder, slash, last = name.rpartition("/")
    if len(os.fsencode(last + ending)) <= _LONGEST_NAME:
        return name + ending
    ending = f"~{hashlib.blake2b(os.fsencode(last), digest_size=4).hexdigest()}{ending}"
    while len(os.fsencode(last + ending)) > _LONGEST_NAME:
        last = last[:-1]
    return folder + slash + last + ending
