"""`aquamds synth` and `aquamds simulate`."""

import json
import shutil
import subprocess

import cv2
import numpy as np
import pytest

pytest.importorskip("torch")
from aquamds_ros.core.arrays import size_of
from aquamds_ros.io.images import read_map, write_image
from aquamds_synthesis import rgbd
from aquamds_training.evaluation.geometry import measured_normals, normal_metrics
from support.synthetic import TORCHRUN, small


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture
def source(tmp_path, dive):
    """The same scene three times, with its holed depth in each of the formats."""
    folder, millimetres = (
        tmp_path / "rgbd",
        np.tile(np.arange(1000, 4200, 20, dtype=np.uint16), (120, 1)),
    )
    millimetres[50:60, 50:60] = 0
    metres = np.where(millimetres, millimetres * np.float32(1e-3), np.nan)
    for name in "abc":
        write_image(folder / f"{name}.png", small(dive[0]))
    write_image(folder / "a.depth.png", millimetres)
    cv2.imwrite(str(folder / "b.depth.TIFF"), metres.astype(np.float64))
    np.save(folder / "c.depth.npy", metres[..., None])
    return folder


def test_depth_reads_the_same_in_every_format_and_no_pickle_is_loaded(source, aquamds, tmp_path):
    first, *others = (rgbd.read_depth(depth) for _, depth in rgbd.find_pairs(source, None).values())
    assert len(others) == 2 and all(
        np.array_equal(first, other, equal_nan=True) for other in others
    )
    np.save(source / "c.depth.npy", np.array([{"a": 1}]), allow_pickle=True)
    aquamds("synth", source, "-o", tmp_path / "out", "--paper", "--workers=1", status=3)
    assert len((tmp_path / "out/manifest.jsonl").read_text().splitlines()) == 2


def test_the_paper_mode_writes_all_that_was_drawn_and_splits_by_scene(source, aquamds, tmp_path):
    aquamds("synth", source, "-o", tmp_path / "out", "--paper", "--per-picture=7", "--workers=1")
    records = [
        json.loads(line) for line in (tmp_path / "out/manifest.jsonl").read_text().splitlines()
    ]
    assert len({(r["source"], r["water"]["water_type"]) for r in records}) == 21
    assert sorted(split for _, split in {(r["source"], r["split"]) for r in records}) == [
        "test",
        "train",
        "train",
    ]
    assert (tmp_path / "out/contact_sheet.jpg").exists()
    aquamds(
        "synth",
        source,
        "-o",
        tmp_path / "dry",
        "--paper",
        "--per-picture=7",
        "--workers=1",
        "--no-snow",
    )
    snowy, dry = (
        read_map(tmp_path / out / f"{records[0]['name']}.png").astype(int) for out in ("out", "dry")
    )
    assert (snowy - dry).min() >= -1 and (snowy - dry).max() > 90


def test_bytes_do_not_depend_on_workers_machines_or_interruptions(source, aquamds, tmp_path):
    words = ["synth", str(source), "--seed=5", "--per-picture=2", "-o"]
    aquamds(*words, tmp_path / "one", "--workers=1")
    aquamds(*words, tmp_path / "two", "--workers=2")
    subprocess.run([*TORCHRUN, "-m", "aquamds_ros", *words, tmp_path / "spread"], check=True)
    shutil.copytree(tmp_path / "one", tmp_path / "resumed")
    unfinished, *_, finished = sorted((tmp_path / "resumed/train").glob("*.json"))
    unfinished.unlink()
    unfinished.with_suffix(".png").write_bytes(b"half")
    written = finished.stat().st_mtime_ns
    aquamds(*words, tmp_path / "resumed", "--workers=1")
    assert finished.stat().st_mtime_ns == written
    assert all(
        contents(tmp_path / name) == contents(tmp_path / "one")
        for name in ("two", "spread", "resumed")
    )
    assert "another seed" in aquamds(*words, tmp_path / "one", "--seed=6", status=1).err


def test_simulated_truth_agrees_with_itself(simulated):
    pairs = rgbd.find_pairs(simulated, None)
    assert {name.split("/")[0] for name in pairs} == {"train", "test"} and len(pairs) == 15
    errors = []
    for image, path in pairs.values():
        depth, normals = (
            rgbd.read_depth(path),
            rgbd.read_normals(rgbd.beside(image, "normals.png")),
        )
        camera = rgbd.read_camera(image, size_of(depth))
        assert read_map(rgbd.beside(image, "water.png"))[np.isnan(depth)].all()
        errors.append(
            normal_metrics(normals[::4, ::4], measured_normals(depth, camera))["normal_median"]
        )
    assert np.median(errors) < 12


def test_a_shorter_simulation_is_the_start_of_a_longer_one(simulated, aquamds, tmp_path):
    aquamds("simulate", "-o", tmp_path, "--frames=3", "--seed=7")
    assert contents(tmp_path / "train").items() < contents(simulated / "train").items()
