"""The calibration files that ROS, OpenCV and Kalibr write, read into one set of fields."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import yaml

from aquamds_ros.core.errors import InputError

Fields = dict[str, Any]  # numbers stay text until they are used
# Each field's names in ROS, Kalibr, OpenCV's samples and CameraInfo. Case and `_` do not count.
_NAMES = {
    "width": ("image_width", "width"),
    "height": ("image_height", "height"),
    "size": ("resolution", "image_size", "camera_resolution"),
    "matrix": ("camera_matrix", "K"),
    "intrinsics": ("intrinsics",),
    "distortion": (
        "distortion_coefficients",
        "distortion_coeffs",
        "dist_coeffs",
        "dist_coeff",
        "distortion",
        "D",
    ),
    "projection": ("projection_matrix", "projection", "P"),
    "distortion_model": ("distortion_model",),
    "camera_model": ("camera_model",),
    "fisheye_model": ("fisheye_model",),
}
_MODELS = {
    "plumb_bob": ("plumb_bob", "radtan", "radial-tangential", "none"),
    "rational_polynomial": ("rational_polynomial",),
    "equidistant": ("equidistant", "equi", "fisheye", "kannala_brandt", "opencv_fisheye"),
}
_FISHEYE = "equidistant"


class Calibration(NamedTuple):
    width: int
    height: int
    matrix: list[float]  # K, row by row
    distortion: list[float]
    model: str
    projection: list[float]  # P, or K where the file has none


def parse_calibration(path: Path, camera_name: str = "") -> Calibration:
    suffix = path.suffix.lower()
    if suffix in (".ini", ".txt"):
        document = _read_ini(path.read_text("utf-8-sig", "replace"))
    else:
        document = (_read_xml if suffix == ".xml" else _read_yaml)(path.read_bytes())
    fields = _camera_fields(document, camera_name, path.name)
    stored = _find(fields, "distortion")
    distortion = _numbers(fields, "distortion") if stored else []
    # Here four coefficients come from OpenCV's fisheye module at least as often as not.
    unmarked = suffix in (".ini", ".txt") or (isinstance(stored, dict) and "dt" in stored)
    model = _model(fields, distortion, unmarked)
    matrix = _matrix(fields)
    projection = _numbers(fields, "projection", (9, 12)) if _find(fields, "projection") else matrix
    return Calibration(*_size(fields), matrix, distortion, model, projection)


def _mapping(pairs: Any) -> Fields:
    fields: Fields = {}
    for name, value in pairs:
        if fields.setdefault(str(name), value) != value:
            raise InputError(f"{name} is given twice, with different values")
    return fields


class _TextLoader(yaml.BaseLoader):
    """Builds only text, lists and mappings, whatever the tags, such as `!!opencv-matrix`."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        return _mapping(self.construct_pairs(node, deep=True))


def _read_yaml(data: bytes) -> Fields:
    try:
        # OpenCV's first line is not YAML. `ros2 topic echo` ends a message with `---`.
        documents = yaml.load_all(data.replace(b"%YAML", b"#YAML", 1), _TextLoader)
        document = next(filter(None, documents), None)
    except yaml.YAMLError as error:
        raise InputError(f"it is not valid YAML: {error}") from error
    if not isinstance(document, dict):
        raise InputError("it must hold `name: value` lines")
    return document


def _read_xml(data: bytes) -> Fields:
    def content(element: ElementTree.Element) -> Any:
        return _mapping((child.tag, content(child)) for child in element) or element.text or ""

    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise InputError(f"it is not valid XML: {error}") from error
    if root.tag != "opencv_storage" or not len(root):
        raise InputError("only XML from OpenCV's FileStorage is read")
    return content(root)


def _read_ini(text: str) -> Fields:
    """A name on one line, then lines of numbers. A stereo pair's file has two such cameras."""
    cameras: Fields = {}
    sections = re.split(r"\[(.*)\]", re.sub(r"[#;].*", "", text))[1:]
    image: Fields = {}
    for name, body in zip(sections[::2], sections[1::2], strict=True):
        parts = [part.strip() for part in re.split(r"(?m)^\s*([A-Za-z][A-Za-z _]+)", body)[1:]]
        fields = _mapping(zip(parts[::2], parts[1::2], strict=True))
        if name.strip().lower() == "image":
            image = fields
        else:
            cameras[name.strip().rpartition("/")[2]] = image | fields
    return cameras


def _camera_fields(document: Fields, name: str, file: str) -> Fields:
    """The document itself, or one of the cameras in it."""

    def is_camera(fields: Any) -> bool:
        return isinstance(fields, dict) and bool(
            _find(fields, "matrix") or _find(fields, "intrinsics")
        )

    cameras = {key: fields for key, fields in document.items() if is_camera(fields)}
    if name and name not in cameras:
        raise InputError(f"it has no camera {name}; it names {', '.join(cameras) or 'none'}")
    if name:
        return cameras[name]
    if is_camera(document) or not cameras:
        return document
    if len(cameras) > 1:
        listed = (
            f"{file}:{key}" + (f" ({fields['rostopic']})" if "rostopic" in fields else "")
            for key, fields in cameras.items()
        )
        raise InputError(f"it has several cameras; which one? Give {' or '.join(listed)}")
    return next(iter(cameras.values()))


def _entries(fields: Fields, field: str) -> dict[str, Any]:
    def plain(name: str) -> str:
        return re.sub("[_ ]", "", name).lower()

    return {key: value for key, value in fields.items() if plain(key) in map(plain, _NAMES[field])}


def _find(fields: Fields, field: str) -> Any:
    return next(iter(_entries(fields, field).values()), None)


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _words(item)
    else:
        yield from str(value).split()


def _numbers(fields: Fields, field: str, counts: tuple[int, ...] = ()) -> list[float]:
    """From a list, a list of rows, or a matrix with `data`, under whichever names it has."""
    found = {}
    for key, value in _entries(fields, field).items():
        data = value.get("data", []) if isinstance(value, dict) else value
        try:
            numbers = found[key] = [float(word) for word in _words(data)]
        except ValueError as error:
            raise InputError(f"{key} must hold numbers: {error}") from error
        if counts and len(numbers) not in counts:
            raise InputError(f"{key} has {len(numbers)} numbers, and should have {counts[-1]}")
    if not found:
        raise InputError(f"{_NAMES[field][0]} is missing")
    if len({str(numbers) for numbers in found.values()}) > 1:
        raise InputError(f"{' and '.join(found)} conflict")
    return numbers


def _size(fields: Fields) -> tuple[int, int]:
    sizes = [_numbers(fields, "size", (2,))] if _find(fields, "size") else []
    if _find(fields, "width") or not sizes:
        sizes.append(_numbers(fields, "width", (1,)) + _numbers(fields, "height", (1,)))
    if not all(side.is_integer() for side in sizes[0]):
        raise InputError(f"the image's size must be whole numbers, not {sizes[0]}")
    if sizes[0] != sizes[-1]:
        raise InputError("resolution conflicts with image_width and image_height")
    return int(sizes[0][0]), int(sizes[0][1])


def _matrix(fields: Fields) -> list[float]:
    if not _find(fields, "intrinsics"):
        return _numbers(fields, "matrix", (9,))
    fx, fy, cx, cy = _numbers(fields, "intrinsics", (4,))
    matrix = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    if _find(fields, "matrix") and _numbers(fields, "matrix", (9,)) != matrix:
        raise InputError("intrinsics and camera_matrix conflict")
    return matrix


def _model(fields: Fields, distortion: list[float], unmarked: bool) -> str:
    """The distortion model, under ROS's name for it."""
    named = {}
    for key in ("distortion_model", "camera_model"):
        word = str(_find(fields, key) or "").strip().lower()
        model = next((model for model, words in _MODELS.items() if word in words), None)
        if model:
            named[f"{key}: {word}"] = model
        # Kalibr's pinhole is the projection, and goes with any distortion.
        elif word not in ("", "pinhole") and (key == "camera_model" or any(distortion)):
            raise InputError(
                f"{key} {word} is not supported; calibrate as a pinhole with "
                f"{', '.join(_MODELS)} distortion"
            )
    if (flag := _find(fields, "fisheye_model")) is not None:
        named[f"fisheye_model: {flag}"] = "plumb_bob" if flag in ("0", "false") else _FISHEYE
    if len({model == _FISHEYE for model in named.values()}) > 1:
        raise InputError(f"{' and '.join(named)} conflict")
    if any(distortion) and "distortion_model: none" in named:
        raise InputError("distortion_model: none conflicts with its coefficients")
    if not named and unmarked and len(distortion) == 4 and any(distortion):
        raise InputError(
            "four coefficients may be a fisheye's or a plain lens's; add a fifth, 0, for a "
            "plain lens, or use YAML with `distortion_model: equidistant`"
        )
    return next(iter(named.values()), "rational_polynomial" if distortion[5:] else "plumb_bob")
