"""Whether an adapted model is better than the shipped one, on frames that it never saw."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from aquamds_ros import Pipeline
from aquamds_ros.core.arrays import Floats
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_ros.io import views
from aquamds_ros.io.images import write_image
from aquamds_training.evaluation import geometry
from aquamds_training.motion_labels import MeasuredFrame

FEWEST = 5  # frames that a verdict may rest on
_SHOWN = 6
_LEAST_GAIN = 0.03  # of the error
_LEAST_WON = 2 / 3  # of the frames


class Verdict(NamedTuple):
    judge: str  # what the depth is compared with
    before: list[float]  # AbsRel of each frame
    after: list[float]

    def __str__(self) -> str:
        count = len(self.before)
        if count < FEWEST:
            return (
                f"no verdict: only {count} of the frames kept aside have depth from motion, or "
                f"from a teacher other than the shipped model, and {FEWEST} are needed"
            )
        before, after = np.mean(self.before), np.mean(self.after)
        won = int(np.less(self.after, self.before).sum())
        better = after < (1 - _LEAST_GAIN) * before and won >= _LEAST_WON * count
        return (
            f"AbsRel against {self.judge}, on {count} frames kept aside: {before:.3f} before, "
            f"{after:.3f} after, and lower on {won}\n"
            + (
                "the adapted model is better"
                if better
                else "that is not clearly better: keep the shipped model, or give more footage "
                "or minutes"
            )
        )


def compare(frames: list[MeasuredFrame], judge: str, model: Path, sheet: Path) -> Verdict:
    """Each frame's `depth`, if it has one, is the judge's."""
    pipelines = {"before": Pipeline(backend="cpu"), "after": Pipeline(model, backend="cpu")}
    errors: dict[str, list[float]] = {name: [] for name in pipelines}
    cells = []
    for frame in frames:
        truth = np.full(MAP_SIZE[::-1], np.nan) if frame.depth is None else frame.depth
        cells += [frame.rgb, views.captioned(views.depth_image(truth), judge)]
        for name, pipeline in pipelines.items():
            result = pipeline(frame.rgb, frame.camera, full_resolution=False)
            panels = views.depth_image(result.relative_depth), result.enhanced
            cells += [views.captioned(panel, name) for panel in panels]
            if np.isfinite(truth).any():
                errors[name].append(_abs_rel(result.relative_depth, truth))
    write_image(sheet, views.sheet(cells[: 6 * _SHOWN], 6, MAP_SIZE))
    return Verdict(judge, **errors)


def _abs_rel(depth: Floats, truth: Floats) -> float:
    truth = truth / np.median(truth[np.isfinite(truth)])
    known = geometry.measured(truth)
    aligned = geometry.aligned_depth(depth, truth, "scale")
    return geometry.depth_metrics(aligned[known], truth[known])["abs_rel"]
