import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("jerlov")
import literal_phiswid
from aquamds_ros import AquaError
from aquamds_synthesis import phiswid, spectra

CAMERAS = spectra.plausible_cameras()
RAMP = np.tile(np.linspace(1, 9, 50, dtype=np.float32), (2, 1))


@given(st.integers(0, 10**6))
def test_the_fast_code_equals_the_equations(seed):
    rng = np.random.default_rng(seed)
    clean, depth = (
        rng.integers(0, 256, (90, 120, 3), np.uint8),
        rng.uniform(1, 9, (90, 120)).astype(np.float32),
    )
    arguments = (
        clean,
        depth,
        phiswid.draw_shift(rng, CAMERAS),
        phiswid.draw_particles(rng, (120, 90)),
        CAMERAS,
    )
    difference = np.abs(
        phiswid.synthesise(*arguments).astype(int) - literal_phiswid.synthesise(*arguments)
    )
    assert (
        difference[1:-1, 1:-1] > 1
    ).mean() < 0.001  # a value can fall either side of a threshold


@pytest.mark.parametrize("water_type", phiswid.WATER_TYPES)
def test_red_dies_first_and_far_things_tend_to_the_veil(water_type):
    shift = phiswid.draw_shift(np.random.default_rng(0), CAMERAS, water_type)
    white, black = (
        phiswid.shift_colours(np.full((2, 50, 3), level, np.uint8), RAMP, shift, CAMERAS)[0]
        for level in (255, 0)
    )
    contrast = white - black
    assert (np.diff(contrast, axis=0) < 0).all() and (np.diff(black, axis=0) > 0).all()
    assert (contrast[:, 0] < contrast[:, 1]).all()
    veil = (
        255
        * np.array(shift.background)
        * spectra.transmission(CAMERAS[shift.camera], water_type, shift.vertical)
    )
    assert black[-1, 0] == pytest.approx(veil[0], rel=0.15)


def test_particles_have_the_papers_counts_size_and_peak():
    rng = np.random.default_rng(0)
    counts = np.array(
        [[len(rows) for rows in phiswid.draw_particles(rng, (99, 99)).values()] for _ in range(300)]
    )
    assert counts.mean(0) == pytest.approx((40, 30), abs=0.5)
    assert counts.var(0) == pytest.approx((5, 5), abs=1.2)
    row = phiswid.snow_layer({"H": [(30, 30, 150)]}, (60, 60))[30]
    assert row.max() == 97 and 8 <= (row > 48).sum() <= 12


@pytest.mark.parametrize("distance", [100, 150, 220])
def test_type_v_has_a_rim_brighter_than_its_middle_and_type_h_has_none(distance):
    h, v = (phiswid.snow_layer({kind: [(30, 30, distance)]}, (60, 60))[30, 30:] for kind in "HV")
    assert h.argmax() == 0
    assert v[0] == pytest.approx(28) and v.argmax() >= 4 and v.max() > 1.1 * v[0]


def test_the_camera_database(real_data, tmp_path):
    cameras = spectra.read_cameras(real_data / "spectra/camspec_database.txt")
    assert len(cameras) == 28
    assert all(
        (np.diff(response.argmax(1)) < 0).all()
        for response in (*cameras.values(), *CAMERAS.values())
    )
    (tmp_path / "short.txt").write_text("Camera\n1 2 3\n")
    with pytest.raises(AquaError, match="three lines"):
        spectra.read_cameras(tmp_path / "short.txt")


def test_sunlight_is_the_standards():
    standard = pytest.importorskip("pvlib.spectrum").get_reference_spectra(spectra.WAVELENGTHS)
    assert np.allclose(spectra.SUNLIGHT, standard["global"])
