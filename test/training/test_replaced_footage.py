import pytest

pytest.importorskip("torch")
from aquamds_ros.io.images import write_image
from support.synthetic import small


def test_label_takes_new_photos_and_refuses_replaced_ones(aquamds, tmp_path, dive):
    words = ["label", tmp_path / "photos", "-o", tmp_path / "out", "--teacher=nothing"]
    for name in "ab":
        write_image(tmp_path / f"photos/{name}.png", small(dive[0]))
        aquamds(*words)
    assert (tmp_path / "out/b.label-nothing.png").exists()
    write_image(tmp_path / "photos/a.png", small(dive[20]))
    assert "other footage: a.png" in aquamds(*words, status=1).err


def test_adapt_refuses_to_resume_on_replaced_footage(aquamds, tmp_path, dive):
    words = ["adapt", tmp_path / "dive.png", "-o", tmp_path / "my.onnx", "--teacher=nothing"]
    for frame, fault in ((0, "at least"), (0, "at least"), (20, "other footage: dive.png")):
        write_image(tmp_path / "dive.png", small(dive[frame]))
        assert fault in aquamds(*words, status=1).err
