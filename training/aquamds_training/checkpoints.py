"""Weights and training state, as safetensors: tensors and JSON, with no pickled code."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import atomic
from aquamds_ros.inference.model import SHIPPED_MODEL
from aquamds_training import networks

FORMAT_VERSION = 2
SHIPPED_WEIGHTS = SHIPPED_MODEL.with_suffix(".safetensors")
Tensors = dict[str, Tensor]


def save(path: Path, groups: dict[str, Tensors], notes: dict[str, Any]) -> None:
    """`groups["weights"]` is the network to use; `notes` names it under `network` and `options`."""
    tensors = {
        f"{group}/{name}": value.detach().cpu().contiguous()
        for group, members in groups.items()
        for name, value in members.items()
    }
    with atomic(path) as partial:
        save_file(tensors, partial, {"aquamds": json.dumps({"format": FORMAT_VERSION, **notes})})
        partial.chmod(0o644)


def located(name: str | Path) -> Path:
    """The file for `shipped`, a run's folder, or a file."""
    path = SHIPPED_WEIGHTS if name == "shipped" else Path(name)
    return path / "checkpoint.safetensors" if path.is_dir() else path


def load(path: Path) -> tuple[dict[str, Tensors], dict[str, Any]]:
    path = located(path)
    groups: dict[str, Tensors] = {}
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {})["aquamds"])
            for key in file.keys():  # noqa: SIM118 (it is not a dict)
                group, name = key.split("/", 1)
                groups.setdefault(group, {})[name] = file.get_tensor(key)
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole checkpoint from `aquamds train`: {error}"
        ) from error
    if notes["format"] > FORMAT_VERSION:
        raise InputError(f"{path} has format {notes['format']}, which needs a newer aquamds_ros")
    return groups, _from_format_1(notes) if notes["format"] == 1 else notes


def _from_format_1(notes: dict[str, Any]) -> dict[str, Any]:
    if notes["network"] == "compact":
        notes["options"] = {"rays": False, "depth_power": 1.1}
    for source in notes.get("recipe", {}).get("data", []):
        source.pop("stretch", None)
    return notes


def load_network(path: Path) -> tuple[nn.Module, dict[str, Any]]:
    groups, notes = load(path)
    network = networks.build(notes["network"], notes["options"])
    network.load_state_dict(groups["weights"])
    return network.eval(), notes


def start_from(network: nn.Module, path: Path) -> None:
    """Load weights that cover all of the network or a part of it, or that hold it as a part."""
    groups, notes = load(path)
    missing, unexpected = network.load_state_dict(groups["weights"], strict=False)
    if missing and unexpected:
        raise InputError(
            f"{path} holds a {notes['network']} network, which this one cannot start from"
        )
