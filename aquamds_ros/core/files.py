"""Reading settings, and writing files so that a crash never leaves half of one."""

import errno
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from aquamds_ros.core.errors import InputError

_RESERVE = 4 * 2**20  # bytes


def partial_path(path: Path) -> Path:
    """A hidden name with the same suffix. It is short, since `path`'s may be as long as can be."""
    checksum = zlib.crc32(os.fsencode(path.name))
    return path.with_name(f".{os.getpid()}.{checksum:08x}{path.suffix[:16]}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_path(path)
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number, as ROS and YAML 1.2 do."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789"
)


def parse_yaml(text: str | bytes) -> Any:
    return yaml.load(text, _Loader)


def read_yaml(path: Path) -> dict[Any, Any]:
    try:
        content = parse_yaml(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `name: value` lines")
    return content


def refuse_existing(output: Path, overwrite: bool, source: Path | None = None) -> None:
    """An empty folder counts as nothing. The input is never replaced, even on request."""
    if source is not None and source.resolve().is_relative_to(output.resolve()):
        raise InputError(f"{output} is or holds the input; choose another output")
    if not overwrite and (any(output.iterdir()) if output.is_dir() else output.exists()):
        raise InputError(f"{output} exists; choose another output, or pass --overwrite")


def check_space(folder: Path, size: int = 0) -> None:
    """Stop while there is still room to write the index that makes a bag or a video readable."""
    if shutil.disk_usage(folder).free < size + _RESERVE:
        raise OSError(
            errno.ENOSPC, "the disk is full; what was written so far is readable", str(folder)
        )
