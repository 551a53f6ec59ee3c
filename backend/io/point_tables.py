"""Points in text files, as scanners and spreadsheets write them."""

import csv
import re
from array import array
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

import numpy as np

from backend.errors import SurfdError

_AXES = ({"x", "easting"}, {"y", "northing"}, {"z", "elevation", "height", "altitude"})
COLOUR_NAMES = tuple({name, name[0], f"{name[0]}f", f"diffuse_{name}"} for name in ("red", "green", "blue"))
_PREFIXED_AXIS = re.compile(r"(?:pos|position|coords?|coordinates?|points?|p|vertex)[\W_]*([xyz012])")
_MISSING = {"", "na", "n/a", "null", "none", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
_COMMA_DECIMAL = r"\s*[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?\s*"
_SNIFFED_LINE_COUNT = 200
_MIN_SORTED_ROWS = 8  # fewer may be in ascending order by chance


def read_point_table(path: Path) -> np.ndarray:
    """Return (n, 3) points from the columns headed x, y and z, or else the first three.

    With colours, the result is (n, 6). A missing value gives NaN.
    """
    data = path.read_bytes()
    encoding = "utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"
    lines = data.decode(encoding, "replace").splitlines()
    separator = _detect_separator(lines[:_SNIFFED_LINE_COUNT])
    sniffed_rows = [_split_cells(line, separator) for line in lines[:_SNIFFED_LINE_COUNT]]
    columns = _find_default_columns(sniffed_rows)
    coordinates, line_numbers, has_header = array("d"), array("q"), False
    for line_number, line in enumerate(lines, 1):
        cells = _split_cells(line, separator)
        try:
            coordinates.extend([float(cells[column]) for column in columns])
            line_numbers.append(line_number)
        except (ValueError, IndexError):
            selected = [cells[column].strip().lower() for column in columns if column < len(cells)]
            number_count = sum(map(_is_number, selected))
            if named := _find_named_columns(cells, _AXES):
                columns, has_header = named, True
            elif any(selected) and number_count + sum(cell in _MISSING for cell in selected) == 3:
                # A count, as a spreadsheet pads it, has only its first cell.
                if any(selected[1:]):
                    coordinates.extend([np.nan] * 3)
                    line_numbers.append(line_number)
            elif (
                number_count == 2
                and (coordinates or has_header)
                and not line.lstrip().startswith(("#", "//"))
            ):
                # With fewer numbers, it is a title, a count or a footer.
                raise SurfdError(f"Line {line_number} of {path} is not a point: {line[:60]!r}.") from None
    if not has_header:
        _reject_unknown_header(
            path,
            [_split_cells(line, separator) for line in lines[:_SNIFFED_LINE_COUNT] if line.strip()],
            columns,
        )
    if not coordinates:
        raise SurfdError(f"{path} has no rows with numbers for x, y and z.")
    points = np.frombuffer(coordinates).reshape(-1, 3)
    _reject_degrees(path, points[np.isfinite(points).all(axis=1)])
    if colour_columns := _find_colour_columns(sniffed_rows, columns, has_header):
        rows = (_split_cells(lines[line_number - 1], separator) for line_number in line_numbers)
        values = (row[column] if column < len(row) else "" for row in rows for column in colour_columns)
        colours = np.fromiter((float(cell) if _is_number(cell) else np.nan for cell in values), float)
        return np.hstack([points, colours.reshape(-1, 3)])
    return points


def _find_colour_columns(rows: list[list[str]], axes: list[int], has_header: bool) -> list[int] | None:
    """Return the columns headed red, green and blue or, without a header, three that hold only bytes.

    Those follow the coordinates or, as in PTS, an intensity after them.
    """
    if has_header:
        return next(filter(None, (_find_named_columns(row, COLOUR_NAMES) for row in rows)), None)
    rows = [row[axes[2] + 1 :] for row in rows if sum(map(_is_number, row)) >= 3]
    first = int(bool(rows) and len(rows[0]) in (4, 7))
    cells = [cell.strip() for row in rows for cell in row[first : first + 3]]
    if (
        len(cells) == 3 * len(rows)
        and all(map(str.isdecimal, cells))
        and 1 < max(map(int, cells), default=0) < 256
    ):
        return [axes[2] + 1 + first + channel for channel in range(3)]
    return None


def _reject_unknown_header(path: Path, rows: list[list[str]], columns: list[int]) -> None:
    """Raise `SurfdError` if a header without x, y and z leaves a choice between numeric columns."""
    first = next((index for index, row in enumerate(rows) if sum(map(_is_number, row)) >= 3), 0)
    header = [cell.strip() for cell in rows[first - 1]] if first else []
    if not header or len(header) != len(rows[first]) or not all(header) or any(map(_is_number, header)):
        return
    if any(re.match(r"(?i)(lon|lng|lat)(g?itude|g)?\b", name) for name in header):
        raise SurfdError(f"{path} has longitude and latitude; project it to metres first.")
    if not header[0].startswith(("#", "//")) and sum(map(_is_number, rows[first][columns[0] :])) > 3:
        raise SurfdError(
            f"Cannot identify x, y and z among the columns {', '.join(header)} of {path}; rename them."
        )


def _reject_degrees(path: Path, points: np.ndarray) -> None:
    """Raise `SurfdError` for a needle-shaped cloud whose x and y are in the range of degrees."""
    if len(points) and np.abs(points[:, :2]).max() <= 180:
        *ground, height = np.ptp(points, axis=0)
        if 0 < 1000 * max(ground) < min(height, 1000):
            raise SurfdError(f"{path} appears to have x and y in degrees; project it to metres first.")


def _split_cells(line: str, separator: str | None) -> list[str]:
    line = line.replace("\u2212", "-")
    if separator and '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.replace('"', "").split(separator)
    return (
        [_normalize_decimal_mark(cell) if "," in cell else cell for cell in cells] if "," in line else cells
    )


def _normalize_decimal_mark(number: str) -> str:
    """Return `number` with a decimal point. Its last mark is the decimal one; others group thousands."""
    if number.rfind(".") > number.rfind(","):
        return number.replace(",", "") if re.fullmatch(r"[-+]?\d{1,3}(,\d{3})+\.\d*", number) else number
    return number.replace(".", "").replace(",", ".") if re.fullmatch(_COMMA_DECIMAL, number) else number


def _detect_separator(lines: list[str]) -> str | None:
    """Return the separator that yields the most rows of three numbers; None stands for any white space."""

    def count_rows(separator: str | None) -> int:
        return sum(sum(map(_is_number, _split_cells(line, separator))) >= 3 for line in lines)

    return max((";", "\t", "|", None, ","), key=count_rows)


def _find_default_columns(rows: list[list[str]]) -> list[int]:
    """Return the columns after the first if that holds names or ascending point numbers, as in surveys."""
    firsts = [row[0].strip() for row in rows if len(row) > 3 and all(map(_is_number, row[1:4]))]
    is_numbered = False
    if all(map(str.isdecimal, firsts)):
        steps = np.diff([int(cell) for cell in firsts])
        is_numbered = bool((steps == 1).all() or (len(firsts) >= _MIN_SORTED_ROWS and (steps > 0).all()))
    has_labels = 2 * len(firsts) > len(rows) and (is_numbered or not any(map(_is_number, firsts)))
    return [1, 2, 3] if has_labels else [0, 1, 2]


def _find_named_columns(cells: list[str], expected: tuple[set[str], ...]) -> list[int] | None:
    """Return a column for each of the `expected` names, given headings such as `//X` and `Easting (m)`."""
    headings = [cell.strip().lower() for cell in cells if not re.fullmatch(r"#|//|[\[(].*", cell)]
    names = [re.sub(r"^\W+|[\s_]*[\[(].*|_m$|,$", "", heading) for heading in headings]
    # A prefixed axis, as in "pos_x", or ParaView's "Points:0".
    names = [
        "xyz"["xyz012".index(match[1]) % 3] if (match := _PREFIXED_AXIS.fullmatch(name)) else name
        for name in names
    ]
    columns = [next((index for index, name in enumerate(names) if name in axis), -1) for axis in expected]
    return None if -1 in columns else columns


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
