"""One frame at a time on every real set: the table by which models are chosen."""

import json

import cv2
import numpy as np

from aquamds_ros import Pipeline
from aquamds_ros.core.arrays import size_of
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_ros.io.calibration import read_camera
from aquamds_ros.io.images import find_images, read_image
from aquamds_synthesis import rgbd
from aquamds_training.evaluation import colour, geometry
from common import held_out, parser, show, with_truth
from motion import SETS, aligned_depth, frames


def depth(pipeline, data):
    rows = []
    for name in SETS:
        camera, clip = read_camera(data / name / "camera.yaml"), list(frames(data / name))
        scores = []
        for _, rgb, points in clip[len(clip) // 5 if "sequences" in name else 0 :]:
            if len(points):
                result, truth = pipeline(rgb, camera, full_resolution=False), points[:, 2]
                guesses = aligned_depth(result, points, camera.size), np.median(truth)
                errors = [np.abs(guess / truth - 1).mean() for guess in guesses]
                scores.append([*errors, np.isinf(result.relative_depth).mean()])
        rows.append(np.mean(scores, 0))
        show(f"{name}: AbsRel, a flat map's, share called open water", rows[-1])
    show("their mean", np.mean(rows, 0))


def measured(pipeline, data):
    scores = []
    for rgb, truth, camera in with_truth(data / "measured"):
        result, known = pipeline(rgb, camera, full_resolution=False), geometry.measured(truth)
        maps = [
            geometry.aligned_depth(result.relative_depth, truth, alignment)
            for alignment in ("scale-shift", "scale")
        ]
        normals = cv2.resize(result.normals, size_of(truth))[::4, ::4]
        angles = geometry.normal_metrics(normals, geometry.measured_normals(truth, camera))
        errors = [np.abs(x[known] / truth[known] - 1).mean() for x in maps]
        scores.append([*errors, angles["normal_mean"]])
    show("measured: AbsRel with scale and shift, with one factor, normals", np.mean(scores, 0))


def charts(pipeline, data):
    scores = []
    for name, boxes in json.loads((data / "charts/grey_patches.json").read_bytes()).items():
        enhanced = pipeline(read_image(data / "charts" / name)).enhanced
        scores.append([colour.grey_error(enhanced, boxes), colour.chroma(enhanced)])
    show("charts: grey error, chroma", np.mean(scores, 0), 1)


def snow(pipeline, data):
    """A speck is over 12 levels above a 9 x 9 median that varies by under 12 within 21 pixels."""
    left = []
    for path in find_images(data / "snow").values():
        rgb = read_image(path)
        greys = [cv2.cvtColor(x, cv2.COLOR_RGB2GRAY) for x in (rgb, pipeline(rgb).enhanced)]
        medians = [cv2.medianBlur(grey, 9) for grey in greys]
        before, after = (cv2.subtract(*pair) for pair in zip(greys, medians, strict=True))
        calm = cv2.morphologyEx(medians[0], cv2.MORPH_GRADIENT, np.ones((21, 21))) < 12
        specks = (before > 12) & calm
        left.append(after[specks].mean() / before[specks].mean())
    show("real snow left (%)", 100 * np.mean(left), 1)
    show("  in each frame", 100 * np.array(left), 0)


def photos(pipeline, data):
    overlaps, clipped = [], []
    for path in held_out(data / "underwater"):
        rgb = read_image(path)
        result = pipeline(rgb)
        clipped.append(((rgb.max(2) < 240) & (result.enhanced.max(2) >= 254)).mean() > 0.01)
        if (water := rgbd.read_water(path, MAP_SIZE)) is not None:
            called = np.isinf(result.relative_depth)
            overlaps.append(((water & called).sum(), (water | called).sum()))
    both, either = np.array(overlaps).T
    show(f"open water on {len(both)} held-out masks: IoU of all pixels", both.sum() / either.sum())
    show(f"of {len(clipped)} held-out photos, over 1% newly clipped (%)", 100 * np.mean(clipped), 1)


CHECKS = {check.__name__: check for check in (depth, measured, charts, snow, photos)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--only", choices=CHECKS, nargs="+", default=CHECKS)
    args = options.parse_args()
    for name in args.only:
        CHECKS[name](Pipeline(args.model, "cpu", threads=1), args.data)
