"""Fine-tunes the shipped model on a user's footage, within a time budget."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from aquamds_ros.core.errors import InputError
from aquamds_synthesis.commands.simulate import VIEWS_PER_SCENE
from aquamds_training import labels, verdict
from aquamds_training.estimators import Estimator
from aquamds_training.export import export
from aquamds_training.labelling import Footage, label
from aquamds_training.motion_labels import MeasuredFrame, correct_label, measure
from aquamds_training.recipe import DatasetConfig, Optimiser, Recipe
from aquamds_training.selection import select
from aquamds_training.trainer import train

log = logging.getLogger(__name__)
_FEWEST = 4
_ASIDE, _GAP = 0.15, 0.05  # shares of the footage: its end, and what lies unused before that
_MOST_JUDGED = 24
# When each ends, as shares of the budget.
_TRACKING, _JUDGE_LABELLING, _LABELLING, _REHEARSAL, _FINISHING = 0.15, 0.22, 0.45, 0.5, 0.9
_LEAST_TRACKING = 20.0  # seconds


def most_varied(frames: list[MeasuredFrame], count: int) -> list[MeasuredFrame]:
    """Each next frame is the one least like all before it, so any prefix is varied too."""
    looks = np.array(
        [cv2.resize(one.rgb, (12, 9), interpolation=cv2.INTER_AREA).ravel() for one in frames],
        np.float32,
    )
    gaps, order = np.full(len(looks), np.inf), [0]
    while len(order) < min(count, len(looks)):
        gaps = np.minimum(gaps, np.linalg.norm(looks - looks[order[-1]], axis=1))
        gaps[order] = -1
        order.append(int(gaps.argmax()))
    return [frames[index] for index in order] if frames else []


def _measured_first(frames: list[MeasuredFrame], count: int) -> list[MeasuredFrame]:
    measured = most_varied([one for one in frames if one.depth is not None], count)
    return (measured + most_varied([one for one in frames if one.depth is None], count))[:count]


def _labelled(
    footage: Footage,
    frames: list[MeasuredFrame],
    teachers: dict[str, Estimator],
    folder: Path,
    deadline: float,
    at_least: int,
) -> list[tuple[Path, MeasuredFrame]]:
    images = label(footage, (one[:2] for one in frames), teachers, folder, deadline, at_least)
    select(folder, "average", list(teachers))
    return list(zip(images, frames, strict=False))


def _choose_judge(
    footage: Footage,
    aside: list[MeasuredFrame],
    teachers: dict[str, Estimator],
    folder: Path,
    deadline: float,
) -> tuple[str, list[MeasuredFrame]]:
    """Motion, or failing that the teachers. The shipped model never judges itself."""
    frames = _measured_first(aside, _MOST_JUDGED)
    measured = [one for one in frames if one.depth is not None]
    others = {name: teacher for name, teacher in teachers.items() if name != "shipped"}
    if len(measured) >= verdict.FEWEST or not others:
        return "motion", measured or frames
    return " and ".join(others), [
        frame._replace(depth=labels.read_label(labels.depth_path(image, labels.BEST)))
        for image, frame in _labelled(footage, frames, others, folder, deadline, verdict.FEWEST)
    ]


def adapt(
    footage: Footage,
    total: int,
    teachers: dict[str, Estimator],
    work: Path,
    target: Path,
    minutes: float,
    count: int,
) -> verdict.Verdict:
    """Of the footage's `total` frames, at most `count` are learnt from."""
    began = time.monotonic()

    def until(share: float) -> float:
        return began + share * 60 * minutes

    tracking = max(until(_TRACKING) - began, _LEAST_TRACKING)
    frames = measure(footage, total, 3 * max(count, 20), tracking)
    if len(frames) < _FEWEST:
        raise InputError(f"adapting needs at least {_FEWEST} readable frames, not {len(frames)}")
    # Neighbouring frames look alike, so the end of the footage is what is kept aside.
    cut = len(frames) - max(1, round(_ASIDE * len(frames)))
    judge, aside = _choose_judge(
        footage, frames[cut:], teachers, work / "aside", until(_JUDGE_LABELLING)
    )
    chosen = _measured_first(frames[: cut - int(_GAP * len(frames))], count)
    taught = _labelled(footage, chosen, teachers, work / "train", until(_LABELLING), _FEWEST - 1)
    for image, frame in taught:
        correct_label(image, frame)
    measured = sum(frame.depth is not None for _, frame in taught)
    log.info("labelled %d frames; motion measured depth in %d of them", len(taught), measured)
    if not measured:
        log.info("motion needs a moving camera, and its calibration: see --calibration")
    export(train(_recipe(work, until, minutes), work / "run"), target)
    return verdict.compare(aside, judge, target, work / "before_and_after.jpg")


def _recipe(work: Path, until: Callable[[float], float], minutes: float) -> Recipe:
    from aquamds_synthesis.simulator.stills import write_scene

    # Real footage has no true colours. Simulated frames keep the colour head from drifting.
    for scene in range(400):
        stems = [work / "simulated" / f"{scene:03}-{view}" for view in range(VIEWS_PER_SCENE)]
        if not stems[-1].with_suffix(".json").exists():
            write_scene(stems, 0, scene, (320, 240), None, None, "any")
        if time.monotonic() > until(_REHEARSAL):
            break
    return Recipe(
        network="compact",
        start_from=["shipped"],
        minutes=max((until(_FINISHING) - time.monotonic()) / 60, 0.1 * minutes),
        optimiser=Optimiser(learning_rate=2e-4, warm_up=0.1),
        ema=0.98,
        data=[
            DatasetConfig(
                kind="photos",
                folder=str(work / "train"),
                water="jitter",
                labels=labels.BEST,
                count=9,
                turned=0.05,
            ),
            DatasetConfig(
                kind="simulated", folder=str(work / "simulated"), water="wide", count=6.7
            ),
            DatasetConfig(
                kind="simulated",
                folder=str(work / "simulated"),
                water="blank",
                count=0.3,
                depth_weight=0.05,
            ),
        ],
    )
