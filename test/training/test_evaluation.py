import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("torch")
from aquamds_training import dnesa, selection
from aquamds_training.evaluation import colour, geometry
from aquamds_training.evaluation.niqe import niqe
from support.synthetic import CAMERA, plane

TRUTH = plane((0.3, 0.6, 1), 2)


def test_depth_metrics_by_hand():
    metrics = geometry.depth_metrics(np.array([1.0, 3.0]), np.array([1.0, 2.0]))
    expected = {
        "abs_rel": 0.25,
        "sq_rel": 0.25,
        "rmse": 0.5**0.5,
        "log10": 0.088,
        "delta1": 0.5,
        "delta2": 1,
        "delta3": 1,
    }
    assert metrics == pytest.approx(expected, abs=1e-3)


@given(st.floats(0.1, 10), st.floats(0.1, 2))
def test_each_alignment_undoes_what_it_names_and_no_more(scale, shift):
    truth = TRUTH.relative_depth

    def error(depth, alignment):
        return np.abs(geometry.aligned_depth(depth, truth, alignment) / truth - 1).mean()

    assert (
        error(scale / (1 / truth + shift), "scale-shift")
        < 1e-4
        < error(scale / (1 / truth + shift), "scale")
    )
    assert error(scale * truth, "scale") < 1e-4 < error(truth / 2, "none")


def test_open_water_scores_as_the_farthest_measured_depth():
    assert np.allclose(
        geometry.aligned_depth(np.full((4, 4), np.inf), TRUTH.relative_depth, "scale"),
        TRUTH.relative_depth.max(),
    )


def test_normals_from_measured_depth():
    measured = geometry.measured_normals(TRUTH.relative_depth, CAMERA)
    assert geometry.normal_metrics(TRUTH.normals[::4, ::4], measured)["normal_mean"] < 0.1


def test_colour_metrics(dive):
    assert colour.grey_error(
        np.full((4, 4, 3), (0, 90, 90), np.uint8), [[0, 0, 2, 2]]
    ) == pytest.approx(35.26, abs=0.01)
    assert colour.fidelity(dive[0] // 2 + 10, dive[0] // 2)["psnr"] == pytest.approx(
        28.13, abs=0.01
    )
    photo = pytest.importorskip("skimage.data").astronaut()
    noisy = (
        (photo + np.random.default_rng(0).normal(0, 25, photo.shape)).clip(0, 255).astype(np.uint8)
    )
    # From scikit-video 1.1.11's own function, with the NumPy and SciPy names it lacks put back.
    assert niqe(photo) == pytest.approx(8.838, abs=0.01)
    assert niqe(photo) < min(niqe(noisy), niqe(cv2.GaussianBlur(photo, (0, 0), 3)))


def test_it_reproduces_the_reference_figures(aquamds, real_data):
    def figures(folder, *more):
        return json.loads(
            aquamds("eval", real_data / folder, "--model=nothing", "--json", *more).out
        )

    shifted, scaled, charts = (
        figures("measured"),
        figures("measured", "--align=scale"),
        figures("charts"),
    )
    assert [
        shifted["abs_rel"],
        shifted["delta1"],
        scaled["abs_rel"],
        scaled["delta1"],
    ] == pytest.approx([0.296, 0.435, 0.302, 0.475], abs=0.001)
    assert [shifted["normal_mean"], charts["grey_error"], charts["chroma"]] == pytest.approx(
        [65.0, 31.2, 30.5], abs=0.06
    )


def test_two_folders_score_like_one_and_names_stay_text(aquamds, simulated, tmp_path):
    for folder, ending in (("rgb", ".jpg"), ("depth", ".depth.png")):
        (tmp_path / "set" / folder).mkdir(parents=True)
        for path in (simulated / "test").glob(f"*{ending}"):
            shutil.copy(path, tmp_path / "set" / folder / f"<b>{path.name[:6]}{path.suffix}")
    for path in (*simulated.glob("test/*.water.png"), *simulated.glob("test/*.json")):
        shutil.copy(path, tmp_path / "set/rgb" / f"<b>{path.name}")
    together = json.loads(aquamds("eval", simulated / "test", "--json").out)
    for words in (
        [tmp_path / "set"],
        [tmp_path / "set/rgb", "--truth", tmp_path / "set/depth", "-o", tmp_path / "report"],
    ):
        assert json.loads(aquamds("eval", *words, "--json").out)["abs_rel"] == together["abs_rel"]
    page = (tmp_path / "report/index.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and (tmp_path / "report/worst-1.jpg").exists()
    assert {"psnr", "ssim", "niqe", "normal_within_30", "delta3"} < set(together)


def test_dnesa_prefers_edges_that_follow_the_image_and_variance_lowers_a_score():
    rgb = np.zeros((192, 256, 3), np.uint8)
    rgb[:, 100:] = 200
    candidates = {}
    for name, column in (("elsewhere", 180), ("true", 100)):
        candidates[name] = (
            np.tile(np.where(np.arange(256) < column, 1, 3).astype("f4"), (192, 1)),
            TRUTH.normals,
        )
    label, record = selection.choose(rgb, candidates, "dnesa")
    assert record["choice"] == "true" and label is candidates["true"]
    even = dict.fromkeys(dnesa.WEIGHTS, 1.0)
    assert np.diff(dnesa.scores([even, even | {"depth_local_variance": 2.0}])) < 0


def test_the_average_ignores_each_teachers_unit_and_keeps_far_open_water():
    seabed = plane((0, 1, 1), 2)
    other = seabed.relative_depth * 7
    other[:10], other[-10:] = np.inf, np.nan
    depth = selection.average([(seabed.relative_depth, seabed.normals), (other, seabed.normals)])[0]
    assert np.isposinf(depth[:10]).all() and (depth[10:] / seabed.relative_depth[10:]).std() < 1e-5


@pytest.mark.parametrize(
    ("normal", "outcome"), [((0, 1, 0.5), np.isfinite), ((0, 0.5, 1), np.isnan)]
)
def test_what_another_teacher_sees_near_is_not_open_water(normal, outcome):
    scene = plane(normal, 2)
    other = scene.relative_depth.copy()
    other[-20:] = np.inf
    depth = selection.average([(scene.relative_depth, scene.normals), (other, scene.normals)])[0]
    assert outcome(depth[-20:]).all()
