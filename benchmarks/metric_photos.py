"""Metric depth of real photos, with no alignment, from each kind of measurement."""

import csv

import numpy as np

from aquamds_ros import Altitude, Beam, Pipeline, Points, ScaleTracker, VideoPipeline, metric_depth
from aquamds_ros.io.calibration import read_camera
from aquamds_ros.io.images import read_image
from aquamds_synthesis.rgbd import read_depth
from common import parser, show, with_truth
from metric_scale import depth_error


def points_of(truth, camera):
    return np.dstack([camera.rays(camera.size) * truth[..., None], truth])


def central_beam(rng, truth, camera):
    """Through the measured pixel nearest the middle."""
    points = points_of(truth, camera)[truth > 0.1]
    point = points[np.argmin(np.linalg.norm(points[:, :2], axis=1) / points[:, 2])]
    return Beam(float(np.linalg.norm(point)), point)


def altitude(rng, truth, camera):
    """To the plane below the camera that holds at least a third of the measured pixels."""
    points = rng.choice(points_of(truth, camera)[truth > 0.1], 3000).astype(float)
    planes = [np.linalg.lstsq(rng.choice(points, 3), np.ones(3), rcond=None)[0] for _ in range(500)]
    below = [plane for plane in planes if plane[1] > 0.5 * np.linalg.norm(plane)]
    inliers = max((np.abs(points @ plane - 1) < 0.04 for plane in below), key=np.sum)
    plane = np.linalg.lstsq(points[inliers], np.ones(inliers.sum()), rcond=None)[0]
    return Altitude(1 / np.linalg.norm(plane), plane) if inliers.mean() > 1 / 3 else None


def sparse_points(rng, truth, camera):
    return Points(rng.choice(points_of(truth, camera)[truth > 0.1], 200))


def on_real_frames(pipeline, folder):
    cases = [(pipeline(rgb, camera), truth, camera) for rgb, truth, camera in with_truth(folder)]
    for source in (central_beam, altitude, sparse_points):
        errors, asked = [], 0
        for result, truth, camera in cases:
            if reading := source(np.random.default_rng(0), truth, camera):
                asked += 1
                tracker = ScaleTracker()
                tracker.add(reading, certain=True)
                if scale := tracker.update(result, camera, 0):
                    errors.append(depth_error(metric_depth(result, camera, scale), truth))
        show(
            f"{source.__name__}, {len(errors)} of {asked} frames: AbsRel, coverage",
            np.mean(errors, 0),
        )


def on_a_survey(model, folder):
    """Photos seconds apart, with the vehicle's own altimeter, taken to be at the camera."""
    camera = read_camera(folder / "camera.yaml")
    video, errors, ratios = VideoPipeline(camera, model), [], []
    with (folder / "log.csv").open() as log:
        rows = list(csv.DictReader(log))
    for row in rows:
        video.add(Altitude(float(row["altitude"]), down=(0, 0, 1)))
        depth = video(read_image(folder / "images" / row["image"]), float(row["time"])).metric_depth
        if depth is not None:
            truth = read_depth((folder / "depth" / row["image"]).with_suffix(".png"))
            errors.append(depth_error(depth, truth))
            ratios.append(float(row["altitude"]) / np.median(truth[truth > 0.1]))
    show(
        f"{folder.name}, {len(errors)} of {len(rows)} photos: AbsRel, coverage", np.mean(errors, 0)
    )
    show("  the worst AbsRel", np.max(errors, 0)[0])
    show("  logged altitude over the median true depth", np.mean(ratios))


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    on_real_frames(Pipeline(args.model), args.data / "measured")
    on_a_survey(args.model, args.data / "surveys/lau-basin")
