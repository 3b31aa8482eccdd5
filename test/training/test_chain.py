"""Label, select, train, export, evaluate and adapt, in miniature."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import yaml

torch = pytest.importorskip("torch")
from aquamds_ros import Pipeline
from aquamds_ros.inference import engines
from aquamds_ros.inference.graphs import engine_graphs
from aquamds_synthesis.demo import DIVE
from aquamds_training import checkpoints
from support.synthetic import TORCHRUN


def recipe(folder, **fields):
    (folder / "recipe.yaml").write_text(yaml.safe_dump(fields))
    return folder / "recipe.yaml"


def test_from_a_bag_to_the_papers_student_in_the_pipeline(aquamds, tmp_path, simulated, dive):
    labelled = tmp_path / "labelled"
    aquamds("label", DIVE, "-o", labelled, "--teacher=shipped", "--stride=10")
    done = (labelled / "000010.label-shipped.png").stat().st_mtime_ns
    aquamds("label", DIVE, "-o", labelled, "--teacher=shipped", "--teacher=nothing", "--stride=10")
    assert (labelled / "000010.label-shipped.png").stat().st_mtime_ns == done
    aquamds("select", labelled, "--rule=dnesa")
    records = [json.loads(line) for line in (labelled / "selection.jsonl").read_text().splitlines()]
    assert [record["choice"] for record in records] == ["shipped"] * 4

    data = [
        {"kind": "photos", "folder": str(labelled), "labels": "best", "water": "none", "count": 2}
    ]
    aquamds(
        "train",
        recipe(tmp_path, network="aquamds", size=[64, 48], steps=3, data=data),
        "-o",
        tmp_path / "run",
    )
    assert (tmp_path / "run/samples.jpg").exists() and any((tmp_path / "run/tensorboard").iterdir())
    aquamds("export", tmp_path / "run", "-o", tmp_path / "student.onnx")
    trained, exported, shipped = (
        json.loads(aquamds("eval", simulated / "test", "--model", model, "--json").out)["abs_rel"]
        for model in (tmp_path / "run", tmp_path / "student.onnx", "shipped")
    )
    # Three steps teach little, and the export must score as the student, not as the shipped model.
    assert abs(exported - trained) < 0.5 * (trained - shipped)
    result = Pipeline(tmp_path / "student.onnx", backend="cpu")(dive[0])
    assert np.isfinite(result.relative_depth[-1]).all() and result.enhanced.shape == dive[0].shape
    pytest.importorskip("tensorrt_rtx")
    assert engines.build(engine_graphs(tmp_path / "student.onnx", "fp16")["model"])


@pytest.fixture
def snow_recipe(tmp_path, simulated):
    data = [
        {"kind": "simulated", "folder": str(simulated), "water": water, "count": 1.5}
        for water in ("wide", "paper")
    ]
    return recipe(tmp_path, network="snow", size=[32, 32], steps=150, data=data)


def test_a_killed_run_resumes_to_the_same_weights(aquamds, tmp_path, snow_recipe):
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    words = ["train", str(snow_recipe), "-o", str(tmp_path / "killed")]
    with subprocess.Popen(
        [sys.executable, "-m", "aquamds_ros", *words, "--save-every=0"], env=os.environ | threads
    ) as run:
        while not (tmp_path / "killed/checkpoint.safetensors").exists() and run.poll() is None:
            time.sleep(0.01)
        run.kill()
    assert 0 < checkpoints.load(tmp_path / "killed")[1]["step"] < 150
    aquamds(*words)
    aquamds("train", snow_recipe, "-o", tmp_path / "whole")
    killed, whole = (
        checkpoints.load(tmp_path / name)[0]["weights"] for name in ("killed", "whole")
    )
    assert all(torch.equal(killed[name], whole[name]) for name in whole)
    assert "another seed" in aquamds(*words, "--set=seed=1", status=1).err


def test_two_processes_share_a_time_budget(tmp_path, snow_recipe):
    words = ["-m", "aquamds_ros", "train", snow_recipe, "-o", tmp_path / "run", "--minutes=0.02"]
    subprocess.run([*TORCHRUN, *words], check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    notes = checkpoints.load(tmp_path / "run")[1]
    assert notes["seconds"] >= 1.2 and notes["step"] > 1


def test_a_pickle_is_not_a_checkpoint(aquamds, tmp_path):
    torch.save({"weights": 1}, tmp_path / "model.pt")
    assert (
        "not a whole checkpoint"
        in aquamds("export", tmp_path / "model.pt", "-o", tmp_path / "m.onnx", status=1).err
    )


def test_adapt_writes_a_model_that_runs(aquamds, tmp_path, pipeline, dive):
    printed = aquamds(
        "adapt", DIVE, "-o", tmp_path / "my.onnx", "--teacher=shipped", "--minutes=0.05"
    )
    assert (tmp_path / "my.adapt/before_and_after.jpg").exists()
    assert "against motion" in printed.out or "no verdict" in printed.out
    taught = [int(path.stem) for path in (tmp_path / "my.adapt/train").glob("0*.jpg")]
    assert max(taught) < 0.8 * len(dive)
    before, after = (
        one(dive[0]).relative_depth[150:] for one in (pipeline, Pipeline(tmp_path / "my.onnx"))
    )
    assert 0 < np.log(after / before).std() < 0.15
