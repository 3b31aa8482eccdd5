"""Names for the array types in signatures, and the smallest helpers on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# OpenCV's and NumPy's stubs lose the dtype at almost every call, so these two name it for the
# reader only.
Bytes = NDArray[Any]  # uint8
Floats = NDArray[Any]  # float32, unless a docstring says otherwise
Mask = NDArray[Any]  # bool
Size = tuple[int, int]  # width, height
Vector = Sequence[float] | Floats


def size_of(image: Bytes) -> Size:
    return image.shape[1], image.shape[0]


def unit(vectors: Vector) -> Floats:
    """Scaled to length 1 along the last axis. Zeros stay zeros."""
    values = np.asarray(vectors)
    return values / (np.sqrt(np.einsum("...c,...c->...", values, values))[..., None] + 1e-20)
