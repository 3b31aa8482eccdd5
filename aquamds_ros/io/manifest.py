"""The record of which files in an output folder are a run's own, and of how far it got.

It is a hidden file of JSON lines that is only ever appended to. A file is recorded before it is
written, so the record is complete however the run ends, and nothing else is ever removed.
"""

import hashlib
import json
import os
import shutil
import sys
import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import partial_path

FILE = ".aquamds-manifest"
FORMAT_VERSION = 1
_SAMPLE = 2**16  # bytes from each of a file's start, middle and end


def fingerprint(path: Path) -> str:
    """Tells a file or a folder from another that was put in its place. A copy has the same one."""
    digest = hashlib.blake2b(digest_size=8)
    if path.is_dir():
        for file in sorted(filter(Path.is_file, path.rglob("[!.]*"))):
            digest.update(os.fsencode(f"{file.relative_to(path)} {fingerprint(file)}"))
        return digest.hexdigest()
    size = path.stat().st_size
    with path.open("rb") as stream:
        for offset in (0, size // 2, max(size - _SAMPLE, 0)):
            stream.seek(offset)
            digest.update(stream.read(_SAMPLE))
    return f"{size}-{digest.hexdigest()}"


class Manifest:
    """Reads and checks when it is made. It first changes the folder when it is entered.

    `job` is whatever decides the results. The same job, left unfinished, is resumed; with
    `reopen`, so is a finished one. A job may have parts, which are finished one by one.
    """

    def __init__(
        self, folder: Path, job: Mapping[str, Any], overwrite: bool = False, reopen: bool = False
    ) -> None:
        self.folder = folder
        self.done: dict[str, Any] = {}  # what was said of each finished part
        self._job = json.loads(json.dumps(job, default=str))
        self._owners: dict[str, str] = {}  # for each file, its part; a folder's name ends in /
        self._lock = threading.Lock()
        earlier, finished = self._read()
        self.resuming = not overwrite and earlier == self._job and (reopen or not finished)
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} exists and is not a folder; choose another output")
        if not (overwrite or self.resuming) and folder.exists() and any(folder.iterdir()):
            other = earlier is not None and (reopen or not finished)
            raise InputError(
                f"{folder} exists{', from a run with other inputs or options' if other else ''}; "
                "choose another output, or pass --overwrite"
            )
        if not self.resuming:
            self.done = {}

    def _read(self) -> tuple[Any, bool]:
        """The earlier job, if any, and whether it was finished."""
        path, job, finished = self.folder / FILE, None, False
        for line in path.read_bytes().splitlines() if path.is_file() else []:
            try:
                entry = json.loads(line)
            except ValueError:
                continue  # a crash cut it short, and so the file that it names was never begun
            if entry.get("format", FORMAT_VERSION) > FORMAT_VERSION:
                raise InputError(f"{self.folder} is from a newer release; choose another output")
            job, finished = entry.get("job", job), entry.get("finished", False)
            self._owners |= dict.fromkeys(filter(_inside, entry.get("own", [])), entry.get("part"))
            for name in entry.get("removed", []):
                self._owners.pop(name, None)
            if "done" in entry:
                self.done[entry["part"]] = entry["done"]
        return job, finished

    def __enter__(self) -> "Manifest":
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as opened:
            self._record = opened.enter_context((self.folder / FILE).open("a", encoding="ascii"))
            self._exclude_others()
            if not self.resuming:
                self._append(job=None)  # what a crash now would leave must not be resumed
                self._delete(list(self._owners))
                self._record.truncate(0)
            self._append(format=FORMAT_VERSION, job=self._job)
            opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._record.close()

    def _exclude_others(self) -> None:
        """A run that is still going looks unfinished. Its lock ends with its process."""
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # some network disks have no locks
                try:
                    fcntl.flock(self._record, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError as error:
                    raise InputError(f"another run is writing into {self.folder}") from error

    def _append(self, **entry: Any) -> None:
        with self._lock:
            # The line break comes first, to end a line that a crash cut short.
            self._record.write(f"\n{json.dumps(entry)}")
            self._record.flush()

    @property
    def files(self) -> set[Path]:
        return {self.folder / name for name in self._owners}

    def adopt(self, names: Iterable[str]) -> None:
        """Before entering: count these among the earlier run's files, though it kept no record."""
        self._owners |= dict.fromkeys(filter(_inside, names), "")

    def check(self, name: str) -> None:
        """Refuse a name that someone else's file has."""
        if name not in self._owners and os.path.lexists(self.folder / name):
            raise InputError(
                f"{self.folder / name} is in the way, and no run made it; "
                "move it, or choose another output"
            )

    def claim(self, name: str, part: str = "") -> Path:
        """Record a file that is about to be written, and make its folder."""
        self.check(name)
        path = self.folder / name
        self._append(own=[name, partial_path(Path(name)).as_posix()], part=part)
        self._owners[name] = part
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def claim_folder(self, name: str) -> Path:
        """Record and make a folder with all that will be in it: for hidden scratch space only."""
        if f"{name}/" not in self._owners:
            self.check(name)
        self._append(own=[f"{name}/"], part="")
        self._owners[f"{name}/"] = ""
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def discard_unfinished(self) -> None:
        """Remove the files of every part that was begun and not finished."""
        names = [name for name, part in self._owners.items() if part and part not in self.done]
        self._delete(names)
        self._append(removed=names)

    def _delete(self, names: list[str]) -> None:
        for name in names:
            path = self.folder / name
            if not path.is_dir() or path.is_symlink():
                with suppress(FileNotFoundError, NotADirectoryError):
                    path.unlink()
            elif name.endswith("/"):
                shutil.rmtree(path)
            self._owners.pop(name)
        parents = {parent for name in names for parent in list(PurePosixPath(name).parents)[:-1]}
        for parent in sorted(parents, reverse=True):
            with suppress(OSError):  # it holds someone else's files
                (self.folder / parent).rmdir()

    def finish_part(self, part: str, report: Any) -> None:
        self._append(part=part, done=report)
        self.done[part] = report

    def finish(self) -> None:
        self._append(finished=True)


def _inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts
