"""What the first release wrote still opens, and gives what it gave."""

import json
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pytest

from aquamds_ros import Pipeline
from aquamds_ros.io.images import read_image


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Unpacked into the working folder, since the recipe's paths are relative."""
    with tarfile.open(Path(__file__).parents[1] / "stored/format1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def assert_as_released(enhanced, depth):
    released = cv2.imread("results/relative/a.tiff", cv2.IMREAD_UNCHANGED)
    assert (np.isinf(depth) == np.isinf(released)).mean() > 0.99
    both = np.isfinite(depth) & np.isfinite(released)
    ours, theirs = np.log(depth[both]), np.log(released[both])
    assert np.abs(ours - theirs).mean() < 0.02 * theirs.std()
    assert np.abs(enhanced - read_image(Path("results/enhanced/a.png")).astype(int)).mean() < 2


def test_a_model_gives_the_same_results(stored):
    result = Pipeline("model.onnx", backend="cpu")(read_image(Path("photos/a.jpg")))
    assert_as_released(result.enhanced, result.relative_depth)


def test_exported_weights_give_the_same_results(stored):
    pytest.importorskip("torch")
    from aquamds_training.deployed import TorchBackend, deploy

    backend = TorchBackend(deploy(Path("model.safetensors")))
    result = Pipeline(backend=backend)(read_image(Path("photos/a.jpg")))
    assert_as_released(result.enhanced, result.relative_depth)


@pytest.mark.parametrize("key", ["rate", "learning_rate"])
def test_a_checkpoint_resumes_with_its_recipe_on_its_data_set(stored, aquamds, key):
    pytest.importorskip("torch")
    from aquamds_training import checkpoints

    words = ["train", "recipe.yaml", "-o", "run", "--set=steps=3"]
    assert "another optimiser" in aquamds(*words, f"--set=optimiser.{key}=0.1", status=1).err
    aquamds(*words)
    assert checkpoints.load(Path("run"))[1]["step"] == 3


def test_a_data_set_is_scored_whole(stored, aquamds):
    pytest.importorskip("torch")
    scores = json.loads(aquamds("eval", "simulated", "--model=nothing", "--json").out)
    assert scores["frames"] == 6 and {"abs_rel", "normal_mean", "psnr"} < set(scores)


def test_a_summary_marks_its_folder_as_results_and_keeps_its_keys(stored, aquamds):
    released = json.loads(Path("results/summary.json").read_bytes())
    Path("results").rename("photos/results")
    aquamds("run", "photos", "-o", "again", "--outputs=relative")
    summary = json.loads(Path("again/summary.json").read_bytes())
    assert summary["frames"] == 1 and set(released) <= set(summary)
