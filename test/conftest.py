from pathlib import Path

import pytest
from hypothesis import settings

from aquamds_ros import Pipeline, cli
from aquamds_ros.io.sources import Frame, Selection
from aquamds_ros.replay.inputs import open_source
from aquamds_synthesis.demo import DIVE

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline(backend="cpu", threads=1)


@pytest.fixture(scope="session")
def dive():
    """The built-in dive's frames."""
    return [
        event.rgb for event in open_source(DIVE).events(Selection()) if isinstance(event, Frame)
    ]


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("simulated")
    assert cli.main(["simulate", "-o", str(folder), "--frames=15", "--seed=7", "--workers=1"]) == 0
    return folder


@pytest.fixture
def aquamds(capsys):
    """Runs the command line in this process, and returns what it printed."""

    def run(*words, status=0):
        capsys.readouterr()
        returned = cli.main([str(word) for word in words])
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return run
