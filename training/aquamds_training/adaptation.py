"""Fine-tunes the shipped model on a user's footage, within a time budget."""

import logging
import time
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from aquamds_ros import Pipeline
from aquamds_ros.core.arrays import Bytes
from aquamds_ros.core.errors import InputError
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_ros.io import views
from aquamds_ros.io.images import read_image, write_image
from aquamds_synthesis.commands.simulate import VIEWS_PER_SCENE
from aquamds_training import labels
from aquamds_training.estimators import Estimator
from aquamds_training.evaluation import geometry
from aquamds_training.export import export
from aquamds_training.labelling import Footage, label
from aquamds_training.recipe import DatasetConfig, Optimiser, Recipe
from aquamds_training.selection import select
from aquamds_training.trainer import train

log = logging.getLogger(__name__)
Named = tuple[str, Bytes]
_FEWEST, _ASIDE = 4, 6
_LABELLING, _REHEARSAL, _FINISHING = 0.4, 0.5, 0.9  # when each ends, as shares of the budget


def most_varied(images: list[Named], count: int) -> list[Named]:
    """Each next image is the one least like all before it, so any prefix is varied too."""
    looks = np.array(
        [cv2.resize(rgb, (12, 9), interpolation=cv2.INTER_AREA).ravel() for _, rgb in images],
        np.float32,
    )
    gaps, order = np.full(len(looks), np.inf), [0]
    while len(order) < min(count, len(looks)):
        gaps = np.minimum(gaps, np.linalg.norm(looks - looks[order[-1]], axis=1))
        gaps[order] = -1
        order.append(int(gaps.argmax()))
    return [images[index] for index in order]


def spread_sample(footage: Iterable[Named], most: int) -> list[Named]:
    """Evenly spaced frames of a stream of any length, in bounded memory."""
    kept: list[Named] = []
    every = 1
    for index, named in enumerate(footage):
        if index % every == 0:
            kept.append(named)
            if len(kept) > most:
                kept, every = kept[::2], every * 2
    return kept


def adapt(
    footage: Footage,
    teachers: dict[str, Estimator],
    work: Path,
    target: Path,
    began: float,
    minutes: float,
    count: int,
) -> tuple[float, float]:
    """Returns AbsRel against the teachers on the frames kept aside, before and after."""
    from aquamds_synthesis.simulator.stills import write_scene

    def until(share: float) -> float:
        return began + share * 60 * minutes

    sample = spread_sample(footage, 3 * max(count, 10))
    if len(sample) < _FEWEST:
        raise InputError(f"adapting needs at least {_FEWEST} readable frames, not {len(sample)}")
    # Neighbouring frames look alike, so the end of the footage is what is kept aside.
    cut = len(sample) - max(1, len(sample) // 8)
    aside = label(
        footage, most_varied(sample[cut:], _ASIDE), teachers, work / "aside", until(0.15), 1
    )
    taught = label(
        footage,
        most_varied(sample[:cut], count),
        teachers,
        work / "train",
        until(_LABELLING),
        _FEWEST - 1,
    )
    for part in ("aside", "train"):
        select(work / part, "average", list(teachers))
    log.info("labelled %d frames, and kept %d more aside", len(taught), len(aside))

    # Real footage has no true colours. Simulated frames keep the colour head from drifting.
    for scene in range(400):
        stems = [work / "simulated" / f"{scene:03}-{view}" for view in range(VIEWS_PER_SCENE)]
        if not stems[-1].with_suffix(".json").exists():
            write_scene(stems, 0, scene, (320, 240), None, None, "any")
        if time.monotonic() > until(_REHEARSAL):
            break
    recipe = Recipe(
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
    export(train(recipe, work / "run"), target)
    return _compare(aside, target, work / "before_and_after.jpg")


def _compare(images: list[Path], model: Path, sheet: Path) -> tuple[float, float]:
    pipelines = {"before": Pipeline(backend="cpu"), "after": Pipeline(model, backend="cpu")}
    cells, errors = [], []
    for image in images:
        rgb, truth = (
            read_image(image),
            labels.read_label(labels.depth_path(image, labels.BEST)),
        )
        known = geometry.measured(truth)
        cells += [rgb, views.captioned(views.depth_image(truth), "teachers")]
        for name, pipeline in pipelines.items():
            result = pipeline(rgb, full_resolution=False)
            cells += [
                views.captioned(x, name)
                for x in (views.depth_image(result.relative_depth), result.enhanced)
            ]
            if known.any():
                aligned = geometry.aligned_depth(result.relative_depth, truth, "scale")
                errors.append(geometry.depth_metrics(aligned[known], truth[known])["abs_rel"])
    write_image(sheet, views.sheet(cells, 6, MAP_SIZE))
    return float(np.mean(errors[::2])), float(np.mean(errors[1::2]))
