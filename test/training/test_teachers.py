"""Each adapter, on a tiny random model of the real class."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
import transformers

from aquamds_ros import AquaError
from aquamds_training.teachers.conventions import depth_from_affine
from aquamds_training.teachers.registry import open_estimator
from support.synthetic import CAMERA, plane

TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 4,
    "num_attention_heads": 1,
    "out_indices": [1, 2, 3, 4],
    "reshape_hidden_states": False,
}


def depth_anything(folder, **more):
    config = transformers.DepthAnythingConfig(
        backbone_config=transformers.Dinov2Config(**TINY),
        reassemble_hidden_size=16,
        neck_hidden_sizes=[4] * 4,
        fusion_hidden_size=8,
        head_hidden_size=4,
        **more,
    )
    transformers.DepthAnythingForDepthEstimation(config).save_pretrained(folder)


def zoedepth(folder):
    heads = [
        {"name": name, "n_bins": 4, "min_depth": 1e-3, "max_depth": 10.0}
        for name in ("nyu", "kitti")
    ]
    config = transformers.ZoeDepthConfig(
        backbone_config=transformers.BeitConfig(
            **TINY, intermediate_size=16, use_relative_position_bias=True
        ),
        neck_hidden_sizes=[4] * 4,
        fusion_hidden_size=8,
        bottleneck_features=8,
        num_relative_features=8,
        bin_embedding_dim=128,
        bin_configurations=heads,
        num_patch_transformer_layers=4,
        patch_transformer_hidden_size=128,
        patch_transformer_intermediate_size=8,
        patch_transformer_num_attention_heads=1,
    )
    transformers.ZoeDepthForDepthEstimation(config).save_pretrained(folder)


def marigold(folder):
    diffusers = pytest.importorskip("diffusers")
    small = {"block_out_channels": (8,), "norm_num_groups": 2, "layers_per_block": 1}
    text = transformers.CLIPTextConfig(
        vocab_size=3,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        bos_token_id=0,
        eos_token_id=1,
    )
    diffusers.MarigoldDepthPipeline(
        diffusers.UNet2DConditionModel(
            in_channels=8,
            down_block_types=("DownBlock2D",),
            up_block_types=("UpBlock2D",),
            cross_attention_dim=8,
            attention_head_dim=2,
            **small,
        ),
        diffusers.AutoencoderKL(**small),
        diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        transformers.CLIPTextModel(text),
        transformers.CLIPTokenizer(
            {"<|startoftext|>": 0, "<|endoftext|>": 1}, [], model_max_length=77
        ),
        "depth",
        default_denoising_steps=1,
        default_processing_resolution=32,
    ).save_pretrained(folder)


@pytest.mark.parametrize(
    ("teacher", "make"),
    [
        ("depth-anything", depth_anything),
        ("depth-anything", lambda folder: depth_anything(folder, depth_estimation_type="metric")),
        ("zoedepth", zoedepth),
        ("marigold", marigold),
    ],
)
def test_an_adapter_keeps_our_conventions(teacher, make, tmp_path, dive):
    torch.manual_seed(0)
    make(tmp_path)
    estimate = open_estimator(f"{teacher}={tmp_path}")(dive[0], CAMERA)
    assert (
        estimate.depth.shape == (192, 256)
        and np.isfinite(estimate.depth).all()
        and (estimate.depth > 0).all()
    )
    assert np.allclose(np.linalg.norm(estimate.normals, axis=-1), 1, atol=1e-3)
    assert estimate.normals[96, 128, 2] < 0


def test_metric3d_is_unpadded_and_its_normals_face_the_camera(tmp_path):
    """Its real class is not a package, so this stands in for the export's inputs and outputs."""
    onnx = pytest.importorskip("onnx")
    model = """<ir_version: 8, opset_import: ["" : 18]>
        metric3d (float[1, 3, 616, 1064] pixel_values)
        => (float[1, 616, 1064] predicted_depth, float[1, 3, 616, 1064] predicted_normal)
        <int64[1] channels = {1}> {
            predicted_depth = ReduceMax<keepdims=0>(pixel_values, channels)
            predicted_normal = Identity(pixel_values)
        }"""
    onnx.save(onnx.parser.parse_model(model), tmp_path / "model.onnx")
    estimate = open_estimator(f"metric3d={tmp_path}")(
        np.full((480, 640, 3), (0, 0, 7), np.uint8), CAMERA
    )
    assert np.allclose(estimate.depth, 7) and np.allclose(estimate.normals, (0, 0, -1))


@pytest.mark.parametrize("power", [1, -1])
def test_an_unknown_shift_is_taken_from_the_shipped_model(power, monkeypatch):
    truth = plane((0, 0.9, 1), 2)
    monkeypatch.setattr(
        "aquamds_training.teachers.conventions._shipped", lambda: lambda *_, **__: truth
    )
    assert np.allclose(
        depth_from_affine(3 * truth.relative_depth**power - 1, None, power),
        truth.relative_depth,
        rtol=0.01,
    )


def test_a_teacher_that_cannot_be_had_says_what_to_do(tmp_path):
    with pytest.raises(AquaError, match="pass metric3d=FOLDER"):
        open_estimator(f"metric3d={tmp_path}")


def test_zoedepth_reproduces_the_public_labels(real_data):
    from huggingface_hub import try_to_load_from_cache

    from aquamds_ros.io.images import read_image
    from aquamds_training.labels import read_label
    from aquamds_training.teachers.conventions import fitted

    if not (weights := try_to_load_from_cache("Intel/zoedepth-nyu-kitti", "model.safetensors")):
        pytest.skip("ZoeDepth's 1.4 GB of weights are not downloaded")
    photo = real_data / "underwater/suim/0.jpg"
    depth = open_estimator(f"zoedepth={weights.rpartition('/')[0]}")(
        read_image(photo), CAMERA
    ).depth
    assert np.log(depth / fitted(read_label(photo.with_suffix(".zoe.png")))).std() < 0.05
