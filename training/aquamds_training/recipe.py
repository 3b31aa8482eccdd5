"""Recipes: everything that decides a training run."""

from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import read_yaml

Share = Annotated[float, Field(ge=0, le=1)]
# As recipes and checkpoints of format 1 spell them.
_FORMAT_1_KEYS = {"rate": "learning_rate", "final_rate": "final_learning_rate"}


class _Strict(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)


class DatasetConfig(_Strict):
    """Part of every batch."""

    # simulated: from `aquamds simulate`. rgbd: in-air images with depth. photos: underwater
    # images with labels. clear: those of the photos that can pass for clean.
    kind: Literal["simulated", "rgbd", "photos", "clear"]
    folder: str  # {data} and {runs} stand for the options of those names
    count: PositiveFloat  # samples in a batch, on average
    # What is done to the image. blank: black, blinded or silted out. jitter: light and haze.
    # clear, lamps: the wide mode, with that kind of water only.
    water: Literal["wide", "clear", "lamps", "paper", "none", "blank", "jitter"]
    labels: str = "zoe"  # photos: the teacher, or `best` for the choice of `aquamds select`
    depth_weight: NonNegativeFloat = 1.0
    colour_weight: NonNegativeFloat = 1.0
    snow: bool = True
    turned: Share = 0.2  # the share that is turned by a right angle or two
    zoom: Annotated[float, Field(ge=0, lt=1)] = 0.45  # the most of the width that a crop leaves out
    overlays: Share = 0.0  # the share with letterbox bars, burnt-in text or a gripper
    by_variety: bool = False  # draw photos that are like many others less often
    held_out: Share = 0.0  # the last part of each subfolder, which training never sees


class Optimiser(_Strict):
    name: Literal["muon", "adamw", "adam"] = "muon"
    learning_rate: PositiveFloat = 2e-3
    encoder_factor: NonNegativeFloat = 1.0  # on the rate, for a pretrained encoder
    weight_decay: NonNegativeFloat = 0.02
    # Shares of the run: the rate rises, holds, and from `decay_from` falls linearly.
    warm_up: Share = 0.02
    decay_from: Annotated[float, Field(ge=0, lt=1)] = 0.3
    final_learning_rate: NonNegativeFloat = 1e-6

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        """Of two spellings the later wins, and that is the one from `--set`."""
        if not isinstance(fields, dict):
            return fields
        return {_FORMAT_1_KEYS.get(key, key): value for key, value in fields.items()}


class Loss(_Strict):
    ignore_worst: Annotated[float, Field(ge=0, lt=1)] = 0.1  # of a pseudo-label's pixels
    free_relief: bool = False  # a pseudo-label teaches shape, and leaves relief to exact depth
    gradient: NonNegativeFloat = 0.5
    normals: NonNegativeFloat = 0.25
    open_water: NonNegativeFloat = 0.3
    colour: NonNegativeFloat = 3.0
    highlights: NonNegativeFloat = 3.0
    # On real photos, which have no clean image:
    cast: NonNegativeFloat = 0.5
    contrast: NonNegativeFloat = 6.0
    halos: NonNegativeFloat = 2.5


class Recipe(_Strict):
    network: str
    options: dict[str, Any] = {}
    pretrained: bool = False  # download the encoder's public weights
    start_from: list[str] = []  # weights of ours; a later file overrides an earlier one
    data: Annotated[list[DatasetConfig], Field(min_length=1)]
    size: tuple[PositiveInt, PositiveInt] = (256, 192)
    patch: PositiveInt | None = None  # train on a square of this side, cut after adding water
    minutes: PositiveFloat | None = None  # the run ends at whichever of these comes first
    steps: PositiveInt | None = None
    optimiser: Optimiser = Optimiser()
    loss: Loss = Loss()
    ema: Share = 0.995
    mixed_precision: bool = True
    batch_factor: PositiveInt = 1  # multiplies every source's count
    batches_at_once: PositiveInt = 1  # made together, which on a GPU costs little more than one
    cuda_graph: bool = False  # on one GPU, replay each step as a graph
    seed: Annotated[int, Field(ge=0)] = 0

    @pydantic.model_validator(mode="after")
    def _can_run(self) -> "Recipe":
        if not (self.minutes or self.steps):
            raise ValueError("give minutes or steps")
        if sum(source.count for source in self.data) < 1:
            raise ValueError("the sources' counts must add up to at least 1")
        total = round(sum(source.count for source in self.data) * self.batch_factor, 6)
        if (self.batches_at_once > 1 or self.cuda_graph) and total % 1:
            raise ValueError(
                "batches_at_once and cuda_graph need counts that add up to a whole number"
            )
        return self


def read_recipe(path: Path, overrides: dict[str, Any], folders: dict[str, Path]) -> Recipe:
    """`overrides` has dotted keys, as in `optimiser.learning_rate`."""
    fields = read_yaml(path)
    for dotted, value in overrides.items():
        *parents, last = dotted.split(".")
        group: Any = fields
        try:
            for key in parents:
                group = group[int(key)] if isinstance(group, list) else group.setdefault(key, {})
            group[last] = value
        except (ValueError, IndexError, TypeError, AttributeError) as error:
            raise InputError(f"{path} has no setting {dotted}") from error
    try:
        recipe = Recipe.model_validate(fields)
    except pydantic.ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InputError(f"{path}: {'; '.join(faults)}") from error

    def located(text: str) -> str:
        for name, folder in folders.items():
            text = text.replace(f"{{{name}}}", str(folder))
        return text

    data = [source.model_copy(update={"folder": located(source.folder)}) for source in recipe.data]
    return recipe.model_copy(
        update={"data": data, "start_from": list(map(located, recipe.start_from))}
    )
