"""The networks, by the names that recipes and checkpoints use."""

import inspect
from importlib import import_module
from typing import Any

from torch import nn

from aquamds_ros.core.errors import InputError

# Imported on demand, since the teacher's library takes seconds to load.
NETWORKS = {
    "compact": "compact.Compact",
    "snow": "snow.SnowNetwork",
    "dino": "dino.DinoTeacher",
    "aquamds": "paper_student.PaperStudent",
    "uformer": "uformer.Uformer",
    "wavenet": "wavenet.DeepWaveNet",
}


def build(name: str, options: dict[str, Any]) -> nn.Module:
    if name not in NETWORKS:
        raise InputError(f"unknown network {name!r}; choose from {', '.join(NETWORKS)}")
    module, kind = NETWORKS[name].split(".")
    network = getattr(import_module(f"{__name__}.{module}"), kind)
    known = inspect.signature(network).parameters
    for key, value in options.items():
        if key not in known:
            raise InputError(f"{name} has no option {key!r}; it has {', '.join(known) or 'none'}")
        if type(value) is not type(known[key].default):
            raise InputError(
                f"{name}'s option {key} must be like {known[key].default}, not {value!r}"
            )
    return network(**options)
