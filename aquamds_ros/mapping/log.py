"""An altimeter's log, as CSV from a logger, a person or a spreadsheet."""

import csv
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path, PureWindowsPath

import numpy as np
from charset_normalizer import from_bytes
from dateutil.parser import parse as parse_date

from aquamds_ros.core.arrays import Floats
from aquamds_ros.core.errors import InputError, about

MAX_BYTES = 100 * 2**20
_LONGEST_GAP = 5.0  # seconds between two rows that an altitude is still interpolated over
_DAYS_TO_1970 = 25_569  # from where spreadsheets count
_COLUMNS = {
    "altitude": {"altitude", "alt", "altimeter"},
    "image": {"image", "photo", "picture", "file", "filename", "imagename", "name", "label"},
    "time": {"time", "timestamp", "datetime", "stamp", "seconds", "elapsed", "t", "utc"},
    "date": {"date"},
}
_METRES = {"cm": 0.01, "mm": 0.001, "ft": 0.3048, "feet": 0.3048}
_METRES |= dict.fromkeys(("m", "metres", "meters"), 1.0)
_SECONDS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0}
_SECONDS |= dict.fromkeys(("s", "sec", "seconds"), 1.0)
_MISSING = {"", "-", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*([a-z]*)")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)")
_YEAR_LAST = re.compile(r"(\d\d?)[-./](\d\d?)[-./]\d\d")

Row = tuple[int, dict[str, str]]  # the line's number, and its cells by column


@dataclass(frozen=True)
class Log:
    """One entry a row. NaN stands for a value that the row lacks."""

    names: list[str]  # empty if the log has no image column
    times: Floats  # seconds; since 1970 for dates
    altitudes: Floats  # metres

    def by_name(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        """Each photo's time and altitude. Case and suffix do not matter, nor folders if unique."""
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(self.names):
            rows.setdefault(_parts(name)[-1], []).append(row)
        found = np.full((2, len(names)), np.nan)
        for index, name in enumerate(names):
            parts = _parts(name)
            fitting = [
                row
                for row in rows.get(parts[-1], [])
                if all(
                    a == b for a, b in zip(_parts(self.names[row])[::-1], parts[::-1], strict=False)
                )
            ]
            measured = [row for row in fitting if np.isfinite(self.altitudes[row])]
            if len(set(self.altitudes[measured])) > 1:
                raise InputError(f"the log gives {name} several altitudes")
            for row in (measured or fitting)[:1]:
                found[:, index] = self.times[row], self.altitudes[row]
        return found[0], found[1]

    def by_time(self, times: Floats) -> Floats:
        """The altitude at each time; NaN outside the log and in its gaps."""
        known = np.isfinite(self.times + self.altitudes)
        logged, first = np.unique(self.times[known], return_index=True)
        if len(logged) < 2:
            return np.full(len(times), np.nan)
        after = np.searchsorted(logged, times).clip(1, len(logged) - 1)
        longest = max(_LONGEST_GAP, 2 * float(np.median(np.diff(logged))))
        near = (logged[after] - logged[after - 1] <= longest) | np.isin(times, logged)
        altitudes = np.interp(times, logged, self.altitudes[known][first], np.nan, np.nan)
        return np.where(near, altitudes, np.nan)


def read_log(path: Path) -> Log:
    with about(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a log may have {MAX_BYTES // 2**20} MiB at most")
        header, rows = _table(str(from_bytes(path.read_bytes()).best() or "").splitlines())
        altitudes = np.array([_altitude(row, _words(header["altitude"])) for row in rows])
        if not np.isfinite(altitudes).any():
            raise InputError("no row has an altitude above 0")
        names = [cells["image"] for _, cells in rows] if "image" in header else []
        return Log(names, _times(rows, _words(header.get("time", ""))), altitudes)


def parse_time(text: str) -> float:
    """One time, spelled as in a log."""
    return float(_times([(1, {"time": text})], [])[0])


def _words(title: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())


def _parts(name: str) -> list[str]:
    """A spreadsheet turns the name 007 into 7."""
    *folders, stem = PureWindowsPath(name.casefold()).parts or [""]
    stem = re.sub(r"\.[a-z]{3,4}$", "", stem)
    return [*folders, stem.lstrip("0") or "0" if stem.isdigit() else stem]


def _table(lines: list[str]) -> tuple[dict[str, str], list[Row]]:
    """The titles of the columns that matter, and the rows below them."""
    for start, line in enumerate(lines[:100]):
        for delimiter in ",;\t|":
            titles = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            columns = _columns(titles)
            if "altitude" in columns and columns.keys() & {"image", "time"}:
                reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
                try:
                    rows = [(start + 1 + reader.line_num, cells) for cells in reader]
                except csv.Error as error:
                    raise InputError(f"line {start + 1 + reader.line_num}: {error}") from error
                header = {kind: titles[column] for kind, column in columns.items()}
                return header, _rows(rows, titles, columns)
    raise InputError("no line names the columns; a CSV log needs `altitude`, and `image` or `time`")


def _columns(titles: list[str]) -> dict[str, int]:
    """Each title has one meaning, the first in _COLUMNS; "image time" is a time all the same."""
    columns: dict[str, int] = {}
    for kind in ("altitude", "time", "image", "date"):
        fitting = [
            column
            for column, title in enumerate(titles)
            if _COLUMNS[kind] & set(_words(title)) and column not in columns.values()
        ]
        plain = [c for c in fitting if set(_words(titles[c])) <= {kind, *_METRES, *_SECONDS}]
        fitting = plain or fitting
        if kind == "altitude" and len(fitting) > 1 and len(titles) > len(fitting):
            listed = ", ".join(titles[column] for column in fitting)
            raise InputError(f"several columns could be the altitude ({listed}); rename the others")
        if fitting:
            columns[kind] = fitting[0]
    return columns


def _rows(
    lines: list[tuple[int, list[str]]], titles: list[str], columns: dict[str, int]
) -> list[Row]:
    rows = []
    for number, cells in lines:
        if cells == titles or not any(map(str.strip, cells)) or cells[0].startswith("#"):
            continue
        if any(map(str.strip, cells[len(titles) :])):
            raise InputError(
                f"line {number} has more cells than the header; quote any decimal commas"
            )
        cells = [cell.strip().lstrip("'") for cell in cells] + [""] * len(titles)
        row = {kind: cells[column] for kind, column in columns.items()}
        footer = _words(cells[0])[:1] in (["total"], ["sum"], ["mean"], ["average"])
        if not footer and (row.get("image") or row.get("time")):
            rows.append((number, row))
    return rows


def _number(text: str, title: list[str], units: dict[str, float]) -> float | None:
    """A unit after the number outranks one in the column's title."""
    match = _NUMBER.fullmatch(text.lower().replace("\u2212", "-"))
    if not match or (match[2] and match[2] not in units):
        return None
    unit = next((units[word] for word in (match[2], *title[::-1]) if word in units), 1.0)
    return float(match[1].replace(",", ".")) * unit


def _altitude(row: Row, title: list[str]) -> float:
    line, text = row[0], row[1]["altitude"]
    value = math.nan if text.lower() in _MISSING else _number(text, title, _METRES)
    if value is None:
        raise InputError(f"line {line}: the altitude {text!r} is not a length, such as 3.4")
    if _NUMBER.match(text) and re.match(r"\d+,\d{3}\b", text) and "mm" in (*title, *_words(text)):
        raise InputError(f"line {line}: {text!r} could mean two things; write it without a comma")
    return value if 0 < value < math.inf else math.nan  # altimeters write 0 or -1 for no echo


def _times(rows: list[Row], title: list[str]) -> Floats:
    texts = {line: cells.get("time", "") for line, cells in rows}
    for line, cells in rows:
        if cells.get("date") and ":" in texts[line][:3]:
            texts[line] = f"{cells['date']} {texts[line]}"
    dates = [(line, match) for line, text in texts.items() if (match := _YEAR_LAST.match(text))]
    day_first = any(int(match[1]) > 12 or "." in match[0] for _, match in dates)
    if not day_first and all(int(match[2]) <= 12 for _, match in dates):
        for line, match in dates:
            if int(match[1]) != int(match[2]):
                raise InputError(
                    f"line {line}: {texts[line]!r} could have the day or the month first; "
                    "write dates as 2024-01-31"
                )
    times = np.array([_time(line, text, title, day_first) for line, text in texts.items()])
    known = times[np.isfinite(times)]
    # No log lasts under a second, so these are a spreadsheet's days.
    if len(known) > 1 and np.ptp(known) < 1 and _DAYS_TO_1970 < known[0] < 3 * _DAYS_TO_1970:
        return np.round((times - _DAYS_TO_1970) * 86_400, 3)
    return times


def _time(line: int, text: str, title: list[str], day_first: bool) -> float:
    if text.lower() in _MISSING:
        return math.nan
    if (seconds := _number(text, title, _SECONDS)) is not None:
        return seconds
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    with suppress(ValueError, OverflowError):
        exif = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text)
        date = parse_date(exif, default=datetime(1970, 1, 1), dayfirst=day_first)
        return date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp()
    raise InputError(f"line {line}: {text!r} is not a time, such as 12.5 or 2024-01-31 13:05:09")
