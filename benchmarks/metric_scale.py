"""Metric depth and odometry on simulated dives, with no alignment, from each sensor."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

import dives
from aquamds_ros import ScaleTracker, VideoPipeline
from aquamds_ros.core.arrays import size_of
from aquamds_ros.depth.validity import apply_scale
from aquamds_ros.io.calibration import camera_of
from aquamds_ros.ros.sensors import SensorInputs
from aquamds_ros.ros.tf_buffer import pose_of, seconds_of
from aquamds_ros.scale.uncertainty import error_of
from aquamds_ros.settings import Settings, with_values
from common import parser, show

CASES = {
    "DVL": {"scale.source": "dvl"},
    "odometry": {"scale.source": "odometry"},
    "altimeter": {"scale.source": "range"},
    "altimeter, flat seabed": {"scale.source": "range", "scale.flat_seabed": True},
    "all three": {},
    "all three, confidence 0.65": {"output.min_confidence": 0.65},
}
COLUMNS = "AbsRel", "answered", "coverage", "30% off", "within 2", "scale error"
POSE_COLUMNS = "position", "rotation", "linear", "angular"


class Seen(NamedTuple):
    """One frame's result, which every case shares, with the messages before it and the truth."""

    messages: list[tuple[str, Any, float]]
    header: Any
    arrival: float
    result: Any
    pose: Any
    depth: Any


def watch(path, model):
    video, messages = VideoPipeline(None, model, "cpu", threads=1), []
    for topic, arrival, message in dives.records(path):
        if topic == "/camera_info":
            video.camera = camera_of(message)
        elif topic == "/image":
            rgb = message.data.reshape(message.height, -1, 3)
            result = video(rgb, seconds_of(message.header))
        elif topic == "/truth/pose":
            pose = pose_of(message.pose.position, message.pose.orientation)
        elif topic == "/truth/depth":
            depth = message.data.view(np.float32).reshape(message.height, -1)
            yield Seen(messages, message.header, arrival, result, pose, depth)
            messages = []
        else:
            messages.append((topic if topic.startswith("/tf") else topic[1:], message, arrival))


def _compared(depth, truth):
    """Published and true depth where both have a value within 10 m, those pixels, and how many
    true values there are."""
    depth = 1 / cv2.resize(1 / depth, size_of(truth))
    near = (truth > 0.1) & (truth < 10)
    valued = near & ~np.isnan(depth)
    return depth[valued], truth[valued], valued, near.sum()


def depth_error(depth, truth):
    """AbsRel within 10 m, and the share of those pixels that has a value."""
    found, true, _, count = _compared(depth, truth)
    return np.abs(found / true - 1).mean() if len(true) else np.nan, len(true) / max(count, 1)


def frame_scores(seen, scale, min_confidence):
    """A row of COLUMNS."""
    if scale:
        depth, confidence = apply_scale(seen.result, seen.result.camera, scale, min_confidence)
        found, true, valued, count = _compared(depth, seen.depth)
    if not scale or not len(true):
        return np.nan, 0, *[np.nan] * 4
    abs_rel, logs = np.abs(found / true - 1).mean(), np.log(found / true)
    within = np.abs(logs) < 2 * cv2.resize(error_of(confidence), size_of(seen.depth))[valued]
    return abs_rel, 1, len(true) / count, abs_rel > 0.3, within.mean(), abs(np.median(logs))


def pose_errors(frames, scales):
    """Each axis' error in standard deviations: frames x POSE_COLUMNS x 3."""
    origin = next((seen.pose for seen in frames if seen.result.odometry), None)
    rows = []
    for before, seen, after, scale in zip(frames, frames[1:], frames[2:], scales[1:], strict=False):
        if scale and (ego := scale.egomotion):
            true, found = origin.inverse() @ seen.pose, ego.world_from_camera
            step, span = before.pose.inverse() @ after.pose, after.arrival - before.arrival
            way = seen.pose.inverse().rotate(after.pose.translation - before.pose.translation)
            errors = [
                found.translation - true.translation,
                (found @ true.inverse()).rotation_vector,
                ego.linear - way / span,
                ego.angular - step.rotation_vector / span,
            ]
            variances = [ego.pose_covariance.diagonal(), ego.twist_covariance.diagonal()]
            rows.append(errors / np.sqrt(variances).reshape(4, 3))
    return np.reshape(rows, (-1, 4, 3))


def scales_of(frames, parameters):
    settings, inputs = with_values(Settings(), parameters), SensorInputs()
    tracker = ScaleTracker()
    for seen in frames:
        result = seen.result
        for message in seen.messages:
            inputs.add_message(*message)
        inputs.feed(tracker, settings, seen.header.frame_id, result.time, seen.arrival)
        if result.odometry and result.odometry.fault:
            tracker.contradict(result.odometry.fault)
        yield tracker.update(result, result.camera, result.time, result.odometry)


def mean(rows):
    """Of each column, leaving out NaN."""
    return np.ma.masked_invalid(np.array(rows, float)).mean(0).filled(np.nan)


def report(named_frames, cases=CASES):
    by_dive, by_frame, poses = ({case: [] for case in cases} for _ in range(3))
    names = []
    for name, frames in named_frames:
        names.append(name)
        for case, parameters in cases.items():
            scales = list(scales_of(frames, parameters))
            least = with_values(Settings(), parameters).output.min_confidence
            rows = [frame_scores(*pair, least) for pair in zip(frames, scales, strict=True)]
            by_frame[case] += rows
            by_dive[case].append(mean(rows))
            poses[case].append(pose_errors(frames, scales))
        show(f"{name}: AbsRel, answered", np.array([by_dive[c][-1][:2] for c in cases]).T.ravel())
    print("Means over dives:", ", ".join(COLUMNS))
    for case, rows in by_dive.items():
        worst = np.nanargmax(np.array(rows)[:, 0])
        show(case, mean(rows))
        show(f"  worst: {names[worst]}", rows[worst])
        show("  over all frames", mean(by_frame[case]))
        errors = np.abs(np.concatenate(poses[case]))
        show(f"  within 2 std: {', '.join(POSE_COLUMNS)}", (errors < 2).mean((0, 2)))
        show("  median error in std (0.67 is ideal)", np.median(errors, (0, 2)))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--dives", type=Path, default=Path("out/dives"), help="kept for next time")
    options.add_argument(
        "--seeds", type=int, nargs=2, default=(2400, 2424), metavar=("FIRST", "END")
    )
    args = options.parse_args()
    np.set_printoptions(linewidth=200)
    report(
        (dives.name(seed), list(watch(dives.rendered(seed, args.dives), args.model)))
        for seed in range(*args.seeds)
    )
