"""Names for the array types in signatures."""

from typing import Any

from numpy.typing import NDArray

# OpenCV's and NumPy's stubs lose the dtype at almost every call, so these two name it for the
# reader only.
Bytes = NDArray[Any]  # uint8
Floats = NDArray[Any]  # float32, unless a docstring says otherwise
Mask = NDArray[Any]  # bool
Size = tuple[int, int]  # width, height
