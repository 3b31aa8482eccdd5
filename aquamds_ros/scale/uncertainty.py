"""Confidence, and the expected error of log depth that it stands for."""

import math

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.depth_map import HALVING_ERROR

_DECAY = math.log(2) / HALVING_ERROR


def error_of(confidence: Floats) -> Floats:
    return np.log(np.maximum(confidence, 1e-6)) / -_DECAY


def confidence_of(error: Floats) -> Floats:
    return np.exp(error * -_DECAY)
