"""Each unpaired loss objects to the fault that it is named for."""

import pytest

torch = pytest.importorskip("torch")
from aquamds_synthesis.tensors import resize
from aquamds_training.data.batches import Batch
from aquamds_training.losses.unpaired import unpaired_terms
from aquamds_training.networks.prediction import Colour
from aquamds_training.recipe import Loss

STRIPES = (torch.arange(64) // 4 % 2).view(1, 1, 1, 64)
GREY = torch.full((3, 3), 1 / 3)


def terms(image, mix=None, gain=1.0, offset=0.0):
    maps = [torch.ones(1, 3, 48, 64) * torch.as_tensor(x) for x in (gain, offset)]
    colour = Colour((torch.eye(3) if mix is None else mix)[None], *maps)
    one = torch.ones_like(image[:, :1])
    batch = Batch(image, image, one, 0 * one, *[one] * 6)
    return {name: float(value.mean()) for name, value in unpaired_terms(colour, batch, Loss())}


def channels(*values):
    return torch.tensor(values).view(1, 3, 1, 1)


@pytest.fixture
def photo():
    noise = torch.rand(1, 3, 24, 32, generator=torch.Generator().manual_seed(0))
    return resize(0.1 + 0.5 * noise[:, :1] + 0.25 * noise, (96, 128)) * channels(1.07, 1, 0.9)


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("cast", {"gain": channels(0.4, 1, 1.2)}),
        ("contrast", {"gain": 0.5, "offset": 0.25}),
        ("saturation", {"mix": GREY}),
        ("invented_red", {"gain": channels(2.5, 1, 1)}),
        ("exposure", {"gain": 0.6}),
        ("highlights", {"gain": channels(1.5, 1, 1)}),
        ("halos", {"offset": 0.1 * STRIPES}),
    ],
)
def test_a_fault_raises_its_own_term(photo, name, fault):
    assert terms(photo, **fault)[name] > 1.5 * terms(photo)[name] + 0.01


def test_a_red_thing_stays_red(photo):
    red = photo * channels(1, 0.3, 0.4)
    assert terms(red, gain=channels(0.4, 1, 0.7))["cast"] > terms(red)["cast"] + 0.01


def test_a_dark_photo_must_be_brightened_and_a_bright_one_need_not(photo):
    assert terms(photo * 1.2)["exposure"] == 0 < terms(photo / 5, gain=1.5)["exposure"]
    assert terms(photo / 5, gain=2.0)["exposure"] < 1e-4
