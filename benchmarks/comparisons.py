"""Scores the runs of `make comparisons`."""

from itertools import islice
from pathlib import Path

import numpy as np

from aquamds_ros import Camera
from aquamds_ros.core.arrays import size_of
from aquamds_training.evaluation.cases import find_cases
from aquamds_training.evaluation.colour import fidelity
from aquamds_training.evaluation.niqe import niqe
from aquamds_training.evaluation.scoring import score
from aquamds_training.teachers.registry import open_estimator
from common import paper_pairs, parser, show

if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    for name in ("depth_aquamds", "depth_compact"):
        estimator = open_estimator(str(Path("runs", name)))
        scores = [
            score(case, estimator, "scale-shift").metrics
            for case in find_cases(data / "measured", None, None)
        ]
        show(
            f"{name}: AbsRel, delta1, normals",
            [np.mean([one[key] for one in scores]) for key in ("abs_rel", "delta1", "normal_mean")],
        )
    for name in (
        "nothing",
        "runs/uformer",
        "runs/uformer_without_snow",
        "runs/wavenet",
        "runs/enhancer",
    ):
        estimator, rows = open_estimator(name), []
        for wet, clean in islice(paper_pairs(data), 0, None, 3):
            enhanced = estimator(wet, Camera.from_field_of_view(*size_of(wet))).enhanced
            rows.append([*fidelity(enhanced, clean).values(), niqe(enhanced)])
        show(f"{name}: PSNR, SSIM, NIQE", np.mean(rows, 0))
