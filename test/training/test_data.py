"""What training is shown: crops, overlays and particles."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")
from aquamds_ros.io.images import write_image
from aquamds_training import labels
from aquamds_training.data.batches import UNDECIDED, Batches
from aquamds_training.data.particles import without_particles
from aquamds_training.data.variety import copies, variety
from aquamds_training.label_crops import draw_window, label_crops, plan
from aquamds_training.recipe import DatasetConfig, Recipe


@given(st.integers(0, 10**6), st.integers(64, 512), st.integers(64, 512), st.booleans())
def test_a_fresh_crop_lies_within_its_photo(seed, width, height, down_looking):
    affine, (x, y) = draw_window(np.random.default_rng(seed), (width, height), down_looking)
    corners = np.array([[0, 0, 1], [x - 1, 0, 1], [0, y - 1, 1], [x - 1, y - 1, 1]]) @ affine.T
    assert (corners >= 0).all() and (corners <= (width - 1, height - 1)).all()


def texture(seed, colour):
    noise = np.random.default_rng(seed).uniform(0.5, 1, (24, 32, 1)) * colour
    return cv2.resize(noise, (128, 96)).astype(np.uint8)


def test_shots_of_one_site_count_for_less_and_a_scoring_image_is_found_again(tmp_path):
    colours = [(20, 150, 120)] * 9 + [(200, 160, 90), (10, 30, 90)]
    paths = [tmp_path / f"{index}.png" for index in range(len(colours))]
    for index, path in enumerate(paths):
        write_image(path, texture(index, colours[index]))
    weights = variety(paths)
    assert weights[:9].sum() == pytest.approx(3 * weights[9], rel=0.1)
    write_image(tmp_path / "scoring.jpg", cv2.resize(texture(4, colours[4]), (400, 300)))
    assert copies(paths, [tmp_path / "scoring.jpg"]) == {paths[4]}


def test_a_lone_site_is_drawn_more_often_than_its_size_would_have_it(tmp_path):
    for index, colour in enumerate([(20, 150, 120)] * 16 + [(200, 60, 40)]):
        write_image(tmp_path / f"{index}.png", texture(index, colour))
        labels.write_label(tmp_path / f"{index}.png", "zoe", np.ones((8, 8), np.float32))
    source = DatasetConfig(
        kind="photos", folder=str(tmp_path), water="none", count=400, by_variety=True
    )
    (part,) = Batches(Recipe(network="compact", size=(16, 16), steps=1, data=[source]))[0]
    assert float((part.image[:, 0, 0, 0] > 60).float().mean()) == pytest.approx(1 / 5, abs=0.06)


def test_whole_photos_blend_two_teachers_and_crops_and_views_from_above_do_not(tmp_path):
    photos = [tmp_path / site / "0.jpg" for site in ("reef", "survey")]
    ramp = np.geomspace(4, 1, 128, dtype=np.float32)[:, None].repeat(176, 1)
    for index, photo in enumerate(photos):
        write_image(photo, texture(index, (20 + 180 * index, 150, 120)))
        labels.write_label(photo, "zoe", ramp)

    class FlatAndSolid(torch.nn.Module):
        def forward(self, images):
            return 0 * images[:, :1], 0 * images[:, :1] - 5

    label_crops(plan(photos, 2, ["survey"], out := tmp_path / "out"), FlatAndSolid())
    spans = {
        path.relative_to(out).as_posix(): np.ptp(np.log(labels.read_label(path)))
        for path in out.rglob("*.label-best.png")
    }
    assert spans.pop("whole/reef/0.label-best.png") == pytest.approx(np.log(2), abs=0.01)
    assert sorted(name.split("/")[0] for name in spans) == ["crops", "down", "down"]
    assert not any(spans.values()) and len(list(out.rglob("*.water.png"))) == 4


def test_particles_are_taken_from_water_but_not_grain_ropes_or_laser_dots():
    photo = np.full((120, 200, 3), (10, 70, 110), np.uint8)
    photo[80:] = np.random.default_rng(0).integers(60, 160, (40, 200, 1))
    cv2.line(photo, (150, 0), (190, 70), (200, 200, 200))
    cv2.circle(photo, (100, 30), 2, (250, 80, 120), -1)
    snowy = cv2.circle(photo.copy(), (40, 30), 2, (50, 100, 135), -1)
    assert (without_particles(snowy, None) == photo).all()


def test_batches_made_together_have_one_shape_and_bars_have_no_depth(simulated):
    source = {"kind": "simulated", "folder": str(simulated), "water": "clear"}
    data = [DatasetConfig(**source, count=2.5, overlays=1), DatasetConfig(**source, count=1.5)]
    recipe = Recipe(network="compact", size=(64, 48), steps=1, data=data, batches_at_once=6)
    batches = Batches(recipe)
    made = batches.finish(batches[0], 0, torch.device("cpu"))
    assert [batch.image.shape for batch in made] == [(4, 3, 48, 64)] * 6
    hidden = torch.cat([batch.water[batch.depth.isnan()] for batch in made])
    assert len(hidden) and (hidden == UNDECIDED).all()
