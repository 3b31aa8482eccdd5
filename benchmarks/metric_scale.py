"""Depth in metres, with no alignment, from each source of scale."""

from types import SimpleNamespace

import cv2
import numpy as np

from aquamds_ros import Altitude, Beam, Pipeline, Points, ScaleTracker, metric_depth
from aquamds_ros.core.arrays import size_of
from aquamds_ros.io.message_spec import to_msg
from aquamds_ros.ros.processor import Processor
from aquamds_ros.settings import Settings
from aquamds_synthesis.simulator.dive import Dive
from common import parser, show, with_truth


def error(metres, truth):
    """AbsRel within 10 m, and the share of those pixels that has a value."""
    with np.errstate(divide="ignore"):
        metres = 1 / cv2.resize(1 / metres, size_of(truth))
    near = (truth > 0.1) & (truth < 10)
    valued = near & ~np.isnan(metres)
    return np.mean(
        np.abs(np.minimum(metres[valued], truth[near].max() * 2) / truth[valued] - 1)
    ), valued.sum() / near.sum()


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
                    errors.append(error(metric_depth(result, camera, scale), truth))
        show(
            f"{source.__name__}, {len(errors)} of {asked} frames: AbsRel, coverage",
            np.mean(errors, 0),
        )


def delivered(seed, count, terrain):
    dive = Dive(seed, (320, 240), kind=terrain)
    return [
        (topic, time, to_msg(spec, lambda _, f: SimpleNamespace(**f)))
        for topic, time, spec in dive.messages(count, 10, False, False)
    ]


def on_a_dive(processor, messages):
    """AbsRel, the share of frames with metres, and the mean step of the scale's error."""
    errors, biases = [], []
    for topic, time, message in messages:
        if topic == "/image":
            output = processor.process_image(
                message.data.reshape(message.height, -1, 3), message.header, time * 1e-9, False
            )
        elif topic != "/truth/depth":
            processor.add_message(
                topic if topic == "/tf_static" else topic[1:], message, time * 1e-9
            )
        elif output.scale:
            truth = message.data.view(np.float32).reshape(message.height, -1)
            errors.append(error(output.metric_depth, truth)[0])
            biases.append(
                np.nanmedian(
                    np.log(
                        cv2.resize(output.metric_depth, (320, 240))[truth < 10] / truth[truth < 10]
                    )
                )
            )
        else:
            biases.append(np.nan)
    return np.mean(errors or np.nan), len(errors) / len(biases), np.nanmean(np.abs(np.diff(biases)))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, nargs=2, default=(600, 610), metavar=("FIRST", "END"))
    args = options.parse_args()
    on_real_frames(Pipeline(args.model), args.data / "measured")
    for terrain in ("plain", "reef"):
        rows = [
            on_a_dive(Processor(Settings(model=args.model or "")), delivered(seed, 80, terrain))
            for seed in range(*args.seeds)
        ]
        show(f"altimeter over a {terrain}: AbsRel, share with metres, jitter", np.nanmean(rows, 0))
        show("  AbsRel of each dive", np.array(rows)[:, 0], 2)
