import inspect
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")
from aquamds_ros import AquaError
from aquamds_ros.inference.agreement import check_agreement
from aquamds_synthesis.tensors import normals_from_depth, slopes_of, to_batch
from aquamds_training import checkpoints, networks
from aquamds_training.data.batches import Batch
from aquamds_training.data.crops import draw_crop
from aquamds_training.data.samples import Sample
from aquamds_training.deployed import TorchBackend, deploy
from aquamds_training.losses import losses
from aquamds_training.networks.paper_student import PaperStudent
from aquamds_training.networks.prediction import Prediction
from aquamds_training.optimisers import Muon, learning_rate_at
from aquamds_training.recipe import Loss, read_recipe
from support.synthetic import CAMERA, plane

RECIPES = Path(__file__).parents[2] / "training/recipes"


@pytest.mark.parametrize("path", sorted(RECIPES.rglob("*.yaml")), ids=lambda path: path.stem)
def test_every_recipe_is_valid(path):
    assert read_recipe(path, {}, {}).network in networks.NETWORKS


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("optimiser.rat", 1, "optimiser.rat: Extra"),
        ("data.0.count", -1, "count"),
        ("data.7.count", 1, "no setting"),
    ],
)
def test_a_wrong_key_is_refused(key, value, cause):
    with pytest.raises(AquaError, match=cause):
        read_recipe(RECIPES / "aquamds.yaml", {key: value}, {})


def test_the_papers_schedule():
    optimiser = read_recipe(RECIPES / "aquamds.yaml", {}, {}).optimiser
    assert [
        learning_rate_at(optimiser, epoch / 400) for epoch in (0, 300, 350, 400)
    ] == pytest.approx([1e-4, 1e-4, 5.05e-5, 1e-6])


def test_the_papers_student_has_its_size_and_three_scales():
    student = PaperStudent()
    assert sum(p.numel() for p in student.parameters()) == pytest.approx(7.58e6, rel=0.01)
    prediction = student(torch.rand(2, 3, 32, 48))
    assert [tuple(x.shape[1:]) for x in prediction.disparities] == [
        (1, 32, 48),
        (1, 16, 24),
        (1, 8, 12),
    ]
    assert torch.allclose(prediction.normals[0].norm(dim=1), torch.ones(1), atol=1e-4)


@pytest.mark.parametrize("switch", inspect.signature(PaperStudent).parameters)
def test_every_ablation_changes_the_network(switch):
    outputs, image = [], torch.rand(2, 3, 32, 32)
    for options in ({}, {switch: False}):
        torch.manual_seed(0)
        outputs.append(networks.build("aquamds", options)(image).disparities[0])
    assert outputs[0].shape == outputs[1].shape and not torch.equal(*outputs)


@pytest.mark.parametrize("name", ["uformer", "wavenet"])
def test_the_benchmarks_enhancers_take_any_size_and_use_every_weight(name):
    network = networks.build(name, {})
    enhanced = network(torch.rand(2, 3, 37, 50)).enhanced
    enhanced.square().mean().backward()
    assert enhanced.shape == (2, 3, 37, 50)
    assert all(p.grad is not None for p in network.parameters())


def exact_batch():
    truth, one = plane((0.3, 0.4, 1), 2), torch.ones(1, 1, 1, 1)
    depth, normals = to_batch([truth.relative_depth]), to_batch([truth.normals])
    return Batch(
        normals,
        normals,
        depth,
        0 * depth,
        to_batch([CAMERA.rays((256, 192))]),
        normals,
        one,
        0 * one,
        one,
        one,
    )


def depth_loss(log_depth, batch, **weights):
    prediction = Prediction(log_depth, 0 * log_depth, 0 * log_depth, slopes_of(log_depth))
    return losses(prediction, batch, Loss(**weights))["depth"]


@given(st.floats(0.1, 10), st.floats(0.2, 1))
def test_the_papers_loss_forgives_scale_and_shift_and_ours_only_scale(scale, shift):
    batch = exact_batch()

    def paper(disparity):
        return losses(Prediction(disparities=[disparity], normals=[batch.normals]), batch, Loss())[
            "ssi/0"
        ]

    def ours(depth):
        return depth_loss(depth.log(), batch)

    assert paper(scale / batch.depth + shift) < 1e-3 < paper(shift - scale / batch.depth)
    assert ours(scale * batch.depth) < 1e-4 < ours(scale * (batch.depth + shift))


def test_the_worst_pixels_of_a_pseudo_label_are_ignored():
    batch = exact_batch()
    wrong = batch.depth.log()
    wrong[..., :12, :] += 2
    errors = [depth_loss(wrong, batch, ignore_worst=share) for share in (0.1, 0)]
    assert errors[0] < 1e-4 and errors[1] > 0.1


@given(st.integers(0, 10**6))
def test_crops_mirrors_and_turns_keep_the_geometry_true(seed):
    truth = plane((0.3, 0.4, 1), 2)
    frame = Sample(truth.enhanced, truth.relative_depth, CAMERA, normals=truth.normals)
    crop = draw_crop(np.random.default_rng(seed), frame, (64, 48), turned=0.7)
    normals = normals_from_depth(
        to_batch([crop.depth]).log(), to_batch([crop.camera.rays((64, 48))])
    )[0, :, 24, 32].numpy()
    assert np.allclose(normals, crop.normals[24, 32], atol=0.02)
    assert np.allclose(
        crop.pose[:3, :3] @ normals, frame.pose[:3, :3] @ truth.normals[0, 0], atol=0.02
    )


def test_the_shipped_model_is_the_shipped_weights(pipeline):
    check_agreement(pipeline.backend, TorchBackend(deploy(checkpoints.SHIPPED_WEIGHTS)), "fp32")
    assert sum(path.stat().st_size for path in checkpoints.SHIPPED_WEIGHTS.parent.iterdir()) < 16e6


def test_a_rope_thinner_than_the_predictions_pixels_must_be_predicted():
    batch = exact_batch()._replace(exact=torch.ones(1, 1, 1, 1))
    batch.depth[:] = 4
    batch.depth[..., 100] = 1
    without = torch.zeros(1, 1, 96, 128)
    with_rope = without.clone()
    with_rope[..., 50] = np.log(1 / 4)
    assert depth_loss(with_rope, batch) < 1e-4 and depth_loss(without, batch) > 0.02


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_muon_steps_as_torchs_own_does(shape):
    torch.manual_seed(0)
    start = torch.randn(2, *shape)
    ours, theirs = ([matrix.clone() for matrix in start] for _ in range(2))
    optimisers = [
        Muon([{"params": ours, "lr": 0.01, "weight_decay": 0.1}]),
        torch.optim.Muon(theirs, 0.01, 0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    for gradients in torch.randn(3, 2, *shape):
        for matrices, optimiser in zip((ours, theirs), optimisers, strict=True):
            for matrix, gradient in zip(matrices, gradients, strict=True):
                matrix.grad = gradient.clone()
            optimiser.step()
    moved = torch.stack(theirs) - start
    assert (torch.stack(ours) - start - moved).norm() < 0.05 * moved.norm()


def test_a_pseudo_label_allows_more_relief_but_not_less_and_exact_depth_neither():
    label = exact_batch()
    exact, log_depth = label._replace(exact=torch.ones(1, 1, 1, 1)), label.depth.log()
    assert depth_loss(1.3 * log_depth, label, free_relief=True) < 2e-3
    assert depth_loss(0.7 * log_depth, label, free_relief=True) > 0.02
    assert depth_loss(1.3 * log_depth, exact, free_relief=True) > 0.02
