"""Does DNESA's choice beat each teacher, a random choice and an average, where depth is known?"""

from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

from aquamds_training.evaluation import geometry
from aquamds_training.labelling import open_teachers
from aquamds_training.selection import choose
from common import parser, show, with_truth

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument(
        "--teacher", nargs="+", default=["zoedepth", "runs/teacher", "runs/simulated_only"]
    )
    options.add_argument("--simulated", type=Path, default=Path("runs/simulated/test"))
    args = options.parse_args()
    teachers = open_teachers(args.teacher)
    for folder, stride in ((args.data / "measured", 1), (args.simulated, 40)):
        errors = defaultdict(list)
        for rgb, truth, camera in islice(with_truth(folder), 0, None, stride):
            known = geometry.measured(truth) & (truth < 20)
            candidates = {name: teacher(rgb, camera)[:2] for name, teacher in teachers.items()}
            chosen = {rule: choose(rgb, candidates, rule)[0] for rule in ("dnesa", "average")}
            for name, (depth, _) in (candidates | chosen).items():
                aligned = geometry.aligned_depth(
                    depth, np.where(known, truth, np.nan), "scale-shift"
                )
                errors[name].append(geometry.depth_metrics(aligned[known], truth[known])["abs_rel"])
        errors["a random choice"] = [errors[name] for name in teachers]
        for name, values in errors.items():
            show(f"{folder.name}, {name}: AbsRel", np.mean(values))
