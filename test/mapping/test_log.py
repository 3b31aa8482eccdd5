"""The altitude log, as people and spreadsheets save it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("charset_normalizer")
from aquamds_ros.core.errors import InputError
from aquamds_ros.mapping.log import read_log

CLEAN = "image,time,altitude\n007.jpg,0.5,3.4\n008.jpg,64,4.25\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return read_log(tmp_path / "log.csv")

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace(".5", ",5").replace(".4", ",4"), "cp1252"),
        ("Dive 4: time and altitude\n\n" + CLEAN + ",,\nTotal,64.5,7.65\n", "utf-8"),
        ("Alt (cm), File Name ,Time [ms]\n340, C:\\dive\\007.JPG,500\n425,8,64000\n", "utf-8"),
        ("photo,depth,time,Altitude_m\n007,90,0:00.5,3.4 m\n008,91,00:01:04,4.25m\n", "utf-8"),
    ],
)
def test_any_spelling_gives_the_same_log(read, text, encoding):
    times, altitudes = read(text, encoding).by_name(["008", "007", "009"])
    np.testing.assert_allclose(times, [64, 0.5, np.nan])
    np.testing.assert_allclose(altitudes, [4.25, 3.4, np.nan])


@pytest.mark.parametrize(
    "text",
    [
        "time,altitude\n2024-01-31T13:05:09Z,3\n",
        "time,altitude\n2024-01-31 14:05:09+01:00,3\n",
        "time,altitude\n1/31/2024 1:05:09 PM,3\n",
        "time,altitude\n45322.545243056,3\n45322.6,3\n",
        "date,time,altitude\n31.01.2024,13:05:09,3\n",
    ],
)
def test_dates_count_from_1970(read, text):
    assert read(text).times[0] == 1706706309


def test_lost_echoes_are_bridged_but_long_gaps_are_not(read):
    log = read("time,altitude\n0,2\n1,-1\n2,4\n3,\n4,4\n5,4\n60,9\n")
    found = log.by_time(np.array([-1, 1, 3, 30, 60, 61]))
    np.testing.assert_allclose(found, [np.nan, 3, 4, np.nan, 9, np.nan])


def test_folders_tell_photos_of_one_name_apart(read):
    log = read("image,altitude\nleg1/a.jpg,2\nleg2/a.jpg,3\n")
    assert list(log.by_name(["leg2/a", "leg1/a"])[1]) == [3, 2]
    with pytest.raises(InputError, match="several altitudes"):
        log.by_name(["a"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,depth\na.jpg,3\n", "needs `altitude`"),
        ("image,altitude\na.jpg,3\nb.jpg,high\n", "line 3: the altitude 'high'"),
        ("image,altitude\na.jpg,3,4\n", "line 2 has more cells"),
        ("image,altitude\na.jpg,-1\n", "no row has an altitude"),
        ("time,altitude\n01/02/2024 10:00:00,3\n", "day or the month first"),
        ("time,gps altitude,dvl altitude\n1,3,4\n", "several columns"),
        ("time,altitude\nsoon,3\n", "line 2: 'soon' is not a time"),
    ],
)
def test_what_is_unclear_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(',;"\t\n\0 .:-/019eTm'))
def test_any_rows_are_read_or_refused(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_text(f"time,altitude\n1,2\n{rows}")
    try:
        log = read_log(path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert len(log.times) == len(log.altitudes) and not (log.altitudes <= 0).any()
