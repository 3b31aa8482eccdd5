"""Accuracy, speed and growth of `aquamds map`, as docs/map.md gives them.

    python benchmarks/map.py --data DATA [-o OUT] [--colmap] [lau-basin growth SIMULATED_BAG ...]

DATA holds surveys/ and sequences/. Times are CPU seconds on one thread, start-up included.
`--colmap` also runs COLMAP's sparse model with its defaults, which takes minutes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "test"))

import av
import cv2
import numpy as np
import pycolmap
from scipy.spatial import KDTree

import dives
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.pose import Pose
from aquamds_ros.io.calibration import read_camera, write_calibration
from aquamds_ros.ros.tf_buffer import pose_of, seconds_of
from support.footage import write_video
from support.maps import align, read_mesh, read_summary, read_trajectory
from support.seabed import Seabed, looking_down, tum_rows


def run_map(source, output, *options):
    command = [sys.executable, "-m", "aquamds_ros", "map", source, "-o", output, "--overwrite"]
    process = subprocess.Popen([*command, "--threads", "1", *options], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"{source} gave no map")
    maps = read_summary(output)["maps"]
    return {
        "seconds": usage.ru_utime + usage.ru_stime,
        "peak MB": usage.ru_maxrss / 1024,
        "frames in each map": [entry["frames"] for entry in maps],
    }


def run_colmap(images, matcher):
    pycolmap.logging.minloglevel, began, one = 3, time.process_time(), {"num_threads": 1}
    with tempfile.TemporaryDirectory() as work:
        database, single = Path(work) / "database.db", pycolmap.CameraMode.SINGLE
        pycolmap.extract_features(database, images, camera_mode=single, extraction_options=one)
        matcher(database, matching_options=one)
        models = pycolmap.incremental_mapping(database, images, work, one | {"random_seed": 0})
    placed = [model.reg_image_ids() for model in models.values()]
    return {
        "COLMAP seconds": time.process_time() - began,
        "COLMAP frames in each map": [len(ids) for ids in placed],
        "COLMAP placed": len(set().union(*placed)),
    }


def true_surface(folder):
    """For each photo, its true depth's points in the world, h x w x 3."""
    camera = read_camera(folder / "camera.yaml")
    rays = np.dstack([camera.rays(camera.size), np.ones(camera.size[::-1])])
    for row, file in zip(
        np.loadtxt(folder / "poses.tum"), sorted(folder.glob("depth/*")), strict=True
    ):
        depth = (
            cv2.resize(cv2.imread(str(file), -1), camera.size, interpolation=cv2.INTER_NEAREST)
            / 1000
        )
        depth[depth == 0] = np.nan
        yield Pose.from_quaternion(row[4:], row[1:4]).transform(rays * depth[..., None])


def surface_errors(folder, output):
    """Distances are after the similarity that aligns the paths; lengths are as the map has them."""
    found, truth = read_trajectory(output), np.loadtxt(folder / "poses.tum")
    fit, surfaces = align(found, truth), list(true_surface(folder))
    vertices = read_mesh(output)[0]
    points = np.concatenate([surface[::2, ::2].reshape(-1, 3) for surface in surfaces[::2]])
    points = points[np.isfinite(points[:, 0])]
    tree, moved = KDTree(points), fit.transform(vertices)
    # As someone would measure: pick two pixels of a photo, and take the mesh where each looks.
    camera, random, ratios = read_camera(output / "camera.yaml"), np.random.default_rng(0), []
    for row, surface in zip(found, surfaces, strict=True):
        seen = Pose.from_quaternion(row[4:], row[1:4]).inverse().transform(vertices)
        pixels = random.integers(0, camera.size, (200, 2))
        gaps, near = KDTree(camera.project(seen)).query(pixels, 3)
        ours = seen[near[np.arange(len(near)), seen[near, 2].argmin(1)]]
        ours[gaps[:, 0] > 3] = np.nan
        mine, true = (
            np.linalg.norm(ends[::2] - ends[1::2], axis=1)
            for ends in (ours, surface[pixels[:, 1], pixels[:, 0]])
        )
        ratios += list((mine / true)[(true > 0.5) & (true < 2)])
    return {
        "path error %": 100 * fit.path_error,
        "scale error %": 100 * (1 / fit.scale - 1),
        "surface cm": 100 * np.median(tree.query(moved[::10])[0]),
        "true surface within 5 cm %": 100 * np.mean(KDTree(moved).query(points[::20])[0] < 0.05),
        "length error %": 100 * np.nanmedian(np.abs(np.subtract(ratios, 1))),
        "length error, in the true scale %": 100
        * np.nanmedian(np.abs(np.multiply(ratios, fit.scale) - 1)),
    }


def focal_error(folder, output):
    found, true = (read_camera(place / "camera.yaml").fx for place in (output, folder))
    lens = read_summary(output)["maps"][0]["lens"]
    return {"focal error %": 100 * (found / true - 1), "lens": lens[:60]}


def lau_basin(folder, output, colmap, calibrated=True):
    options = ["--calibration", folder / "camera.yaml"] if calibrated else []
    figures = run_map(folder / "images", output, "--log", folder / "log.csv", *options)
    return figures | surface_errors(folder, output) | focal_error(folder, output)


def survey(folder, output, colmap):
    return run_map(folder, output) | (
        run_colmap(folder, pycolmap.match_exhaustive) if colmap else {}
    )


def sequence(folder, output, colmap):
    figures = run_map(folder / "video.mp4", output) | focal_error(folder, output)
    fit = align(read_trajectory(output), np.loadtxt(folder / "poses.tum"))
    if colmap:
        with tempfile.TemporaryDirectory() as images, av.open(folder / "video.mp4") as video:
            for index, frame in enumerate(video.decode(video=0)):
                if index % 5 == 0:
                    frame.to_image().save(f"{images}/{index:06}.jpg", quality=95)
            figures |= run_colmap(images, pycolmap.match_sequential)
    return figures | {"path error %": 100 * fit.path_error}


def growth(_, output, colmap):
    """A straight transect of 10 and of 100 seconds, over a seabed that never repeats."""
    camera, figures = Camera.from_field_of_view(320, 240), {}
    output.mkdir(parents=True, exist_ok=True)
    write_calibration(lens := output / "lens.yaml", camera)
    for seconds in (10, 100):
        times, clip = np.arange(0, seconds, 0.1), output / f"{seconds}.mp4"
        poses = [looking_down(0.4 * t, 0, 0.03) for t in times]
        # In another process, as a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(film, clip, camera, poses).result()
        found = run_map(clip, output / str(seconds), "--calibration", lens)
        fit = align(read_trajectory(output / str(seconds)), tum_rows(times, poses))
        found["path error %"] = 100 * fit.path_error
        figures |= {f"{seconds} s, {name}": value for name, value in found.items()}
    return figures


def film(clip, camera, poses):
    seabed = Seabed(poses[-1].translation[0])
    write_video(clip, [seabed.render(camera, p) for p in poses], range(0, 100 * len(poses), 100))


def simulated(bag, output, colmap):
    """A bag from `aquamds simulate --bag`, scaled by its own sensors."""
    figures = run_map(bag, output)
    truth = [
        (seconds_of(message.header), pose_of(message.pose.position, message.pose.orientation))
        for topic, _, message in dives.records(bag)
        if topic == "/truth/pose"
    ]
    fit, report = (
        align(read_trajectory(output), tum_rows(*zip(*truth, strict=True))),
        read_summary(output)["maps"][0],
    )
    return figures | {
        "path error %": 100 * fit.path_error,
        "scale error %": 100 * (1 / fit.scale - 1),
        "expected": f"{report['scale_error']}, from {report['scale_source']}",
    }


CASES = {
    "lau-basin": ("surveys/lau-basin", lau_basin),
    "lau-basin-uncalibrated": ("surveys/lau-basin", lambda *given: lau_basin(*given, False)),
    "skerki": ("surveys/skerki", survey),
    "haltbrekken": ("surveys/haltbrekken", survey),
    **{name: (f"sequences/{name}", sequence) for name in ("reef-swim", "tank-a", "tank-b")},
    "growth": ("", growth),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("-o", "--output", type=Path, default=Path("build/maps"))
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--colmap", action="store_true")
    args = parser.parse_args()
    for name in args.cases:
        folder, case = CASES.get(name, (Path(name).resolve(), simulated))
        figures = case(args.data / folder, args.output / Path(name).name, args.colmap)
        print(
            name,
            *(f"{k}: {f'{v:.2f}' if isinstance(v, float) else v}" for k, v in figures.items()),
            sep="\n  ",
            flush=True,
        )
