"""`eval` on imitations of the public benchmarks, whose truth is the model's own answer."""

import json

import cv2
import numpy as np
import pytest

pytest.importorskip("torch")
from aquamds_ros.io.images import write_image
from aquamds_training.evaluation.cases import find_cases
from aquamds_training.evaluation.grey_maps import level_metrics
from aquamds_training.evaluation.scoring import visible_depth
from support.synthetic import plane, small

DEPTH = plane((0, 1, 1), 2).relative_depth


def stretched(values):
    return (10 + 245 * (values - values.min()) / np.ptp(values)).round().astype(np.uint8)


@pytest.fixture
def scored(aquamds, tmp_path, monkeypatch):
    """Writes the files, and scores an estimator that always says DEPTH."""
    from aquamds_training.estimators import Estimate

    def estimator(rgb, camera):
        run.shown = rgb, camera
        return Estimate(DEPTH, plane((0, 1, 1), 2).normals, rgb)

    def run(files, *words, status=0):
        for name, pixels in files.items():
            write_image(tmp_path / name, pixels)
        printed = aquamds("eval", tmp_path, "--json", *words, status=status)
        return printed.err if status else json.loads(printed.out)

    monkeypatch.setattr("aquamds_training.teachers.registry.open_estimator", lambda _: estimator)
    return run


@pytest.mark.parametrize(
    ("levels", "white"), [(1 / DEPTH, "near"), (-1 / DEPTH, "far"), (DEPTH, "far")]
)
def test_usod10k_is_scored_on_its_test_split_whatever_its_levels_mean(scored, dive, levels, white):
    files = {
        f"USOD10K_{split}/{folder}/00001.png": pixels
        for split in ("TR", "TE")
        for folder, pixels in (
            ("RGB", small(dive[0])),
            ("depth", stretched(levels)),
            ("GT", stretched(DEPTH) * 0),
        )
    }
    scores = scored(files)
    assert (scores["frames"], scores["white"]) == (1, white) and scores["rmse"] < 0.002
    assert scored({}, "--white", {"near": "far", "far": "near"}[white])["rmse"] > 0.2
    assert "needs --align scale-shift" in scored({}, "--align=scale", status=1)


def test_a_flat_map_scores_the_levels_own_deviation():
    levels = stretched(DEPTH) / 255
    for flat in (np.ones_like(DEPTH), np.full_like(DEPTH, np.inf)):
        assert level_metrics(flat, levels, "far")["rmse"] == pytest.approx(levels.std())


def test_sea_thru_has_prefixed_depth_and_linear_images(scored):
    light = np.full((24, 32, 3), 1000, np.uint16)
    light[0, 0] = 4000
    files = {"D3/D3/linearPNG/T_S04856.png": light, "D3/D3/depth/depthT_S04856.tif": DEPTH}
    assert scored(files, "--align=none")["abs_rel"] < 1e-4
    assert scored.shown[0][5, 5, 0] == 136  # a quarter of the light


def test_ibims_has_its_own_unit_masks_and_calibration(scored, tmp_path, dive):
    depth, valid = (DEPTH * 65535 / 50).round().astype(np.uint16), np.ones(DEPTH.shape, np.uint8)
    depth[:20], valid[:20] = 60000, 0
    (tmp_path / "calib").mkdir()
    (tmp_path / "calib/lab_01.txt").write_text("140.5,141,80,60\n")
    files = {"rgb": small(dive[0]), "depth": depth, "mask_invalid": valid | 1, "mask_transp": valid}
    scores = scored({f"{name}/lab_01.png": x for name, x in files.items()}, "--align=none")
    assert scores["abs_rel"] < 1e-3 and scored.shown[1].fx == 140.5
    (case,) = find_cases(tmp_path, None, None)
    assert np.isnan(visible_depth(case.image, case.depth, case.layout)[:20]).all()


@pytest.mark.parametrize("folders", [("raw-890", "reference-890"), ("input", "GT")])
def test_uieb_and_lsui_hold_clean_images(scored, dive, folders):
    raw = small(dive[0]) // 2
    files = {f"{folders[0]}/1.png": raw, f"{folders[1]}/1.png": cv2.add(raw, (10, 10, 10, 0))}
    assert scored(files)["psnr"] == pytest.approx(28.13, abs=0.01)
