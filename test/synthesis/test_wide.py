from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")
from aquamds_ros import Camera
from aquamds_synthesis.tensors import normals_from_depth, to_batch
from aquamds_synthesis.wide import snow
from aquamds_synthesis.wide.conditions import draw_conditions, preset
from aquamds_synthesis.wide.single import LEVEL, submerge_one
from aquamds_synthesis.wide.water import Scenes, submerge
from support.synthetic import plane

CAMERA = Camera.from_field_of_view(64, 48, 70)
GREY = np.full((48, 64, 3), 150, np.uint8)


def still(name, **changes):
    drawn = preset(draw_conditions(np.random.default_rng(3), 2.0), name)
    return replace(
        drawn,
        **{"snow": 0.0, "noise": 0.0, "caustics": 0.0, "compression": 0.0, "vignetting": 0.0}
        | changes,
    )


def under(conditions, depth, clean=GREY):
    depth = np.broadcast_to(np.float32(depth), (48, 64))
    image, water = submerge_one(clean, depth, CAMERA, LEVEL, conditions, np.random.default_rng(0))
    return image.astype(int), water


@given(st.integers(0, 10**6), st.floats(0.3, 30))
def test_any_batch_is_finite_and_in_range(seed, metres):
    rng = np.random.default_rng(seed)
    depth = np.full((3, 48, 64), metres, np.float32)
    depth[1, :20] = depth[2] = np.inf
    scenes = Scenes(
        to_batch([GREY] * 3),
        to_batch(depth),
        to_batch([CAMERA.rays((64, 48))] * 3),
        torch.eye(4).repeat(3, 1, 1),
    )
    wet = submerge(scenes, [draw_conditions(rng, metres) for _ in range(3)], rng)
    assert all(0 <= values.min() <= values.max() <= 1 for values in wet[:2])
    assert torch.equal(wet.open_water, scenes.depth.isinf())


def test_contrast_fades_with_range_until_a_surface_is_open_water():
    stripes = GREY * (np.arange(48) // 4 % 2).astype(np.uint8)[:, None, None]
    image, water = under(still("clear"), np.geomspace(1, 60, 64), stripes)
    contrast = np.abs(image[22, :, 1] - image[26, :, 1])
    assert contrast[0] > contrast[35] > contrast[50] and contrast[-1] <= 3
    assert water[:, -1].all() and not water[:, :35].any()


def test_lamps_light_a_cone_and_fall_off():
    lamps = still("lamps", lamp_position=(0, 0, 0), lamp_cone=0.4, veil=(0.01,) * 3)
    wall = under(lamps, 2)[0][..., 1]
    assert wall[24, 32] > 2 * wall[24, 1]
    step = under(lamps, np.where(np.arange(64) < 32, 1.5, 4))[0][..., 1]
    assert step[24, 28] > 1.5 * step[24, 35]


def test_monochrome_is_grey_even_with_noise_and_snow():
    assert (
        np.ptp(under(still("mono", noise=0.02, snow=30.0, compression=0.03), 2)[0], axis=2).max()
        == 0
    )


def test_snow_hides_behind_nearer_surfaces():
    particles = snow.draw_particles(np.random.default_rng(0), 200, 64, 48, 1, 0)
    ranges = torch.full((1, 1, 48, 64), 9.0)
    ranges[..., :32] = 0.001
    layer = snow.splat([particles], ranges)
    assert layer[..., :32].max() == 0 and layer[..., 32:].max() > 0.2


@given(st.floats(-0.5, 0.5), st.floats(-0.5, 0.5), st.booleans())
def test_normals_of_a_plane_through_any_lens(x, y, fisheye):
    camera = Camera(
        640, 480, 450, 470, 300, 250, (0.02, 0, 0, 0), "equidistant" if fisheye else "plumb_bob"
    )
    truth = plane((x, y, 1), 2, camera=camera)
    normals = normals_from_depth(
        to_batch([truth.relative_depth]).log(), to_batch([camera.rays((256, 192))])
    )
    assert np.allclose(
        normals[0, :, 40:-40, 40:-40].permute(1, 2, 0), truth.normals[0, 0], atol=0.01
    )
