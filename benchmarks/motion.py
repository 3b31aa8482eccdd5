"""Depth and path from motion, against the truth of the real sequences and of a photo survey."""

import csv
from collections import defaultdict

import cv2
import numpy as np

from aquamds_ros.core.arrays import size_of
from aquamds_ros.core.pixels import remap, rescale_pixels
from aquamds_ros.io.calibration import read_camera
from aquamds_ros.io.images import read_image
from aquamds_ros.io.sources import Selection
from aquamds_ros.pipeline import Pipeline, VideoPipeline
from aquamds_ros.replay.inputs import open_source

SETS = ("sequences/reef-swim", "sequences/tank-a", "sequences/tank-b", "surveys/lau-basin")
CLIP_SIZE = 640, 360


def frames(folder):
    """Each frame's time and image, and its true points as rows of column, row and z, if any."""
    if (folder / "video.mp4").exists():
        truth = np.loadtxt(folder / "depths.csv", delimiter=",", skiprows=1)
        for index, frame in enumerate(open_source(folder / "video.mp4").events(Selection())):
            yield frame.time, frame.rgb, truth[truth[:, 0] == index, 1:]
        return
    with (folder / "log.csv").open() as log:
        for row in csv.DictReader(log):
            rgb = read_image(folder / "images" / row["image"])
            path = (folder / "depth" / row["image"]).with_suffix(".png")
            depth = cv2.imread(str(path), cv2.IMREAD_UNCHANGED) / 1000
            rows, columns = 2 * np.array(np.nonzero(depth[::2, ::2] > 0.1))
            pixels = rescale_pixels(np.column_stack([columns, rows]), size_of(depth), size_of(rgb))
            yield float(row["time"]), rgb, np.column_stack([pixels, depth[rows, columns]])


def at(values, points, size):
    pixels = rescale_pixels(points[:, :2], size, size_of(values)).astype(np.float32)
    return np.concatenate([remap(values, part[None])[0] for part in np.array_split(pixels, 8)])


def aligned_depth(result, points, size):
    """At the points, by one factor. Open water and invalid pixels are at the farthest truth."""
    inverse = at(np.nan_to_num(1 / result.relative_depth), points, size)
    truth, known = points[:, 2], inverse > 0
    factor = np.median(truth[known] * inverse[known]) if known.any() else np.inf
    return np.minimum(factor / np.maximum(inverse, 1e-9), truth.max())


def path_error(path, truth):
    """RMS distance after a similarity alignment (Umeyama's), over the true path's length."""
    ours, theirs = path - path.mean(0), truth - truth.mean(0)
    left, values, right = np.linalg.svd(theirs.T @ ours)
    signs = np.array([1, 1, np.linalg.det(left @ right)])
    fitted = ours @ (left * signs @ right).T * (values @ signs) / (ours**2).sum()
    length = np.linalg.norm(np.diff(truth, axis=0), axis=1).sum()
    return np.sqrt(((fitted - theirs) ** 2).sum(1).mean()) / length


def score(folder, backend):
    """The path is that of the longest segment."""
    camera, poses = read_camera(folder / "camera.yaml"), np.loadtxt(folder / "poses.tum")
    video, single = VideoPipeline(camera, backend=backend), Pipeline(backend=backend)
    rows, tracked, paths = [], [], defaultdict(list)
    for time, rgb, points in frames(folder):
        result = video(rgb, time)
        tracked.append(result.pose is not None)
        nearest = poses[np.abs(poses[:, 0] - time).argmin()]
        if result.pose and abs(nearest[0] - time) < 0.01:
            paths[result.odometry.segment].append([result.pose.translation, nearest[1:4]])
        if len(points):
            ratio, alone = (
                aligned_depth(one, points, camera.size) / points[:, 2]
                for one in (result, single(rgb, camera))
            )
            within = np.abs(np.log(ratio)) < 2 * at(result.depth_std, points, camera.size)
            rows.append(
                [len(tracked), np.abs(alone - 1).mean(), np.abs(ratio - 1).mean(), within.mean()]
            )
    rows = np.array(rows)
    alone, fused, within = rows[rows[:, 0] > len(tracked) / 5, 1:].mean(0)
    return {
        "AbsRel, network alone": alone,
        "AbsRel": fused,
        "points within twice their expected error": within,
        "path error, %": 100 * path_error(*np.swapaxes(max(paths.values(), key=len), 0, 1)),
        "frames tracked": np.mean(tracked),
        "segments": len(paths),
    }


def specks_left(path, backend, speed):
    """Of soft specks that drift over a real clip at `speed` pixels a frame, by each pipeline."""
    rng = np.random.default_rng(0)
    places, drifts = rng.uniform(0, CLIP_SIZE, (60, 2)), rng.normal(0, speed / 2**0.5, (60, 2))
    radii, levels = rng.uniform(1.5, 5, 60), rng.uniform(50, 110, 60)
    snowy, clean = (VideoPipeline(backend=backend) for _ in range(2))
    single, rows = Pipeline(backend=backend), []
    for index, frame in zip(range(45), open_source(path).events(Selection()), strict=False):
        specks = np.zeros(CLIP_SIZE[::-1], np.float32)
        for place, radius, level in zip(
            (places + index * drifts) % CLIP_SIZE, radii, levels, strict=True
        ):
            cv2.circle(specks, place.astype(int).tolist(), int(radius), level, -1)
        specks = cv2.GaussianBlur(specks, (0, 0), 0.8)
        without = cv2.resize(frame.rgb, CLIP_SIZE, interpolation=cv2.INTER_AREA)
        rgb = (without + specks[..., None]).clip(0, 255).astype(np.uint8)
        pairs = [
            (rgb, without),
            (single(rgb).enhanced, single(without).enhanced),
            (snowy(rgb, frame.time).enhanced, clean(without, frame.time).enhanced),
        ]
        rows.append([cv2.absdiff(*pair)[specks > 10].mean() for pair in pairs])
    added, *left = np.mean(rows, 0)
    return np.array(left) / added


if __name__ == "__main__":
    from common import parser, show

    args = parser(__doc__).parse_args()
    backend = Pipeline(args.model, "cpu", threads=1).backend
    scores = [score(args.data / name, backend) for name in SETS]
    print(*SETS)
    for measure in scores[0]:
        show(measure, [one[measure] for one in scores])
    for speed in (1, 6):
        left = [specks_left(path, backend, speed) for path in sorted(args.data.glob("clips/*.mp4"))]
        show(f"specks left at {speed} px a frame: Pipeline, VideoPipeline", np.mean(left, 0), 2)
