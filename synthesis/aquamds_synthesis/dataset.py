"""Writes a data set: in parallel, resumably, and with the same bytes however the work is shared.

A sample's `N.json` is written last, so it marks the sample as complete.
"""

import argparse
import json
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
from tqdm import tqdm

from aquamds_ros.cli import arguments
from aquamds_ros.core.errors import INCOMPLETE, InputError
from aquamds_ros.core.files import atomic
from aquamds_ros.io import views
from aquamds_ros.io.images import read_image, write_image

FORMAT_VERSION = 1
log = logging.getLogger(__name__)


class Job(NamedTuple):
    """The samples of one scene. Names are relative to the data set, as in `train/000012`."""

    names: list[str]
    write: Callable[[], None]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT")
    parser.add_argument("--seed", type=arguments.bounded(int, 0), default=0)
    parser.add_argument(
        "--workers", type=arguments.bounded(int, 1), help="processes (default: one for each core)"
    )


def write_json(path: Path, record: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(record) + "\n", encoding="utf-8")


def claim(folder: Path, settings: dict[str, Any]) -> None:
    """Start a data set in an empty folder, or accept one begun with the same settings."""
    path = folder / "dataset.json"
    settings = json.loads(json.dumps({"format": FORMAT_VERSION, **settings}))
    if any(folder.glob("[!.]*")) and not path.exists():
        raise InputError(f"{folder} holds other files; choose an empty folder")
    if not path.exists():
        write_json(path, settings)
    earlier = json.loads(path.read_bytes())
    if changed := sorted(
        key for key in settings | earlier if earlier.get(key) != settings.get(key)
    ):
        raise InputError(
            f"{folder} was started with another {', '.join(changed)}; choose a new folder"
        )


def write_dataset(
    folder: Path, settings: dict[str, Any], jobs: Sequence[Job], workers: int | None, suffix: str
) -> int:
    """Run the jobs that are not done. Under torchrun, each process takes its share of them."""

    def done(job: Job) -> bool:
        return all((folder / f"{name}.json").exists() for name in job.names)

    claim(folder, settings)
    share = jobs[int(os.getenv("RANK", "0")) :: int(os.getenv("WORLD_SIZE", "1"))]
    waiting = [job for job in share if not done(job)]
    cores = max(1, (os.cpu_count() or 1) // int(os.getenv("LOCAL_WORLD_SIZE", "1")))
    skipped = 0
    with (
        _mapper(min(workers or cores, len(waiting))) as run_all,
        tqdm(total=sum(len(job.names) for job in waiting), unit="sample", disable=None) as progress,
    ):
        for job, fault in zip(waiting, run_all(_attempt, waiting), strict=True):
            progress.update(len(job.names))
            if fault:
                log.error("skipped %s", fault)
                skipped += 1
    # Whichever process ends last sees everything, and writes the whole index.
    names = [name for job in jobs if done(job) for name in job.names]
    if names:
        _write_index(folder, names, suffix)
    log.info("%s holds %d samples; see contact_sheet.jpg", folder, len(names))
    return INCOMPLETE if skipped else 0


def _attempt(job: Job) -> str | None:
    cv2.setNumThreads(1)  # the cores are already shared out, a process to each
    try:
        job.write()
    except InputError as error:
        return str(error)
    return None


def _start_worker() -> None:
    """Only the parent takes Ctrl-C, and a worker ends with it, however that dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def follow() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def _mapper(workers: int) -> Iterator[Callable[..., Iterator[Any]]]:
    if workers <= 1:
        yield map
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def _write_index(folder: Path, names: list[str], suffix: str) -> None:
    with atomic(folder / "manifest.jsonl") as partial, partial.open("w", encoding="utf-8") as lines:
        for name in names:
            record = json.loads((folder / f"{name}.json").read_bytes())
            print(json.dumps({"name": name, "split": name.split("/")[0], **record}), file=lines)
    shown = names[:: -(-len(names) // 24)]
    images = [
        cv2.resize(read_image(folder / f"{name}{ending}"), (240, 180), interpolation=cv2.INTER_AREA)
        for name in shown
        for ending in (".clean.png", suffix)
    ]
    write_image(folder / "contact_sheet.jpg", views.sheet(images, min(8, len(images)), (240, 180)))
