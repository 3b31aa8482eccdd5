"""Reading settings, and writing files so that a crash never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from aquamds_ros.errors import InputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_yaml(path: Path) -> dict[Any, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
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
