"""One measurable map of a dive. Needs the `map` extra."""

# pycolmap exports a zlib of its own. If it is loaded first, writing a PNG corrupts the heap.
import cv2  # noqa: F401
