"""Finding the delimiter, the header and the first data row from the top of a text."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from ..data.validation.cells import MISSING
from ..data.validation.labels import TARGET_NAMES
from ..data.validation.names import shown
from ..data.validation.spelling import is_gap, is_number
from ..errors import InputError

SPACES = "\x1f"
"""The delimiter that runs of spaces are turned into."""
LINE_END = re.compile(rb"\r\n?|\n")
_CENSORED = re.compile(r"[<>≤≥]=? ?[-\w.,]+")
"""A measurement past a limit of detection, such as <0.1 or <LOD."""


class Record(NamedTuple):
    """One row of text, and the first and last line that it takes."""

    line: int
    end: int
    cells: list[str]


def records(text: bytes, delimiter: str, first_line: int = 1) -> Iterator[Record]:
    """The rows that hold anything. Slow, so only for the top of a file and for placing an error."""
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", errors="replace", newline="")
    reader = csv.reader(lines, delimiter=delimiter)
    line = first_line
    try:
        for row in reader:
            cells, end = [cell.strip() for cell in row], first_line + reader.line_num - 1
            if not MISSING.issuperset(cells):
                yield Record(line, end, cells)
            line = end + 1
    except csv.Error:
        raise InputError(f"line {line}: a cell is over 128 KB long; is a quote left open?") from None


def is_remark(cells: list[str]) -> bool:
    """Whether a row that does not fit the table is a comment or a code fence."""
    return bool(re.match(r"(#+|%|//)( |$)|```" if len(cells) > 1 else "#|%|//|```", cells[0]))


def tighten(text: bytes, delimiter: str) -> bytes:
    """The text without the spaces that would hide a delimiter or an opening quote. Lines stay lines."""
    if delimiter == SPACES:
        split = re.compile(rb'"[^"]*"(?:"[^"]*")*|\S+').findall if b'"' in text else bytes.split
        return b"\n".join(SPACES.encode().join(split(line)) for line in text.splitlines())
    mark = delimiter.encode()
    if text.find(mark + b' "', 0, text.rfind(b'"') + 1) >= 0:
        quoted = rb'(^|[\r\n]|%s) *("[^"]*"(?:"[^"]*")*)' % re.escape(mark)
        return re.sub(quoted, rb"\1\2", text)
    return text


def top(text: bytes) -> bytes:
    """The first 300 lines, or as few as 20 if they are long."""
    for count, end in enumerate(LINE_END.finditer(text), 1):
        if count == 300 or (count > 20 and end.end() > 500_000):
            return text[: end.end()]
    return text


def find_delimiter(head: bytes, spaces: bool) -> str:
    """The delimiter that gives rows of one length and the most numbers. `spaces` lets runs of them be one."""
    scores = {}
    for delimiter in "\t;|," + SPACES * spaces:
        if not any(mark.encode() in head for mark in (" \t" if delimiter == SPACES else delimiter)):
            continue
        try:
            rows = [row.cells for row in records(tighten(head, delimiter), delimiter)]
        except InputError:
            continue
        rows = [cells for cells in rows if not is_remark(cells)] or rows
        width = usual_width(rows)
        fitting = [cells for cells in rows if len(cells) == width]
        if width > 1:
            cells = [cell for row in fitting[-20:] for cell in row[:40]]
            worth = sum(is_number(cell) or -bool(re.search("[\t;|,]", cell)) for cell in cells)
            scores[delimiter] = (worth / len(fitting[-20:]), len(fitting))
    most = max((fitting for _, fitting in scores.values()), default=0)
    steady = [delimiter for delimiter, (_, fitting) in scores.items() if fitting >= 0.75 * most]
    return max(steady, key=lambda mark: (round(scores[mark][0]), scores[mark][1]), default=",")


def usual_width(rows: list[list[str]]) -> int:
    """The most common row length; a tie goes to the longer."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def sample(cells: list[str]) -> list[str]:
    """The cells at both ends of a wide row."""
    return cells if len(cells) <= 120 else cells[:100] + cells[-20:]


def find_header(rows: list[Record], width: int, header: bool | None) -> tuple[Record | None, int]:
    """The row of column names, if there is one, and the position of the first row of data."""
    fitting = [k for k, row in enumerate(rows) if len(row.cells) == width]
    later = [sample(rows[k].cells) for k in fitting[len(fitting) // 2 :][:30]]
    numeric = [sum(map(is_number, cells)) > sum(map(_is_word, cells)) for cells in zip(*later)]
    # A title or an export detail is short, or padded with empty cells.
    fullest = max(map(_filled, later))
    full = [k for k, row in enumerate(rows) if _filled(sample(row.cells)) > fullest / 2]
    start = next(k for k in full if len(rows[k].cells) == width)
    if header is not False:
        # Rows of words above the numbers: group names, column names, units.
        ahead = takewhile(lambda k: _numbers(rows[k], numeric) <= 1, fitting[:20])
        wordy = [k for k in ahead if _is_all_words(rows[k], numeric) and not _has_known_label(rows[k], later, numeric)]
        if set(wordy) & set(full) and _numbers(rows[-1], numeric) > 1:
            best = max(wordy, key=lambda k: (not is_remark(rows[k].cells), len(set(rows[k].cells) - {""})))
            return rows[best], best + 1 + (best + 1 in wordy or set(rows[best + 1].cells) <= {"", "-"})
        below = [sample(rows[k].cells) for k in fitting if k > start]
        above = rows[start - 1] if start else None
        is_data = _numbers(rows[start], numeric) if header else not _is_header(rows[start], below, numeric)
        if is_data and above and len(above.cells) != width and _could_name(above.cells, width):
            return above, start
        if header or not is_data:
            return rows[start], start + 1
    while start and len(rows[start - 1].cells) == width and _numbers(rows[start - 1], numeric):
        start -= 1
    for row in rows[:start]:
        if sum(map(is_number, row.cells)) >= len(row.cells) / 2 and not is_remark(row.cells):
            raise ragged(row, width)
    return None, start


def ragged(row: Record, width: int) -> InputError:
    """The error for a row of the wrong length."""
    cause = "is a quote left open?" if row.end > row.line else "mend the line, or give delimiter="
    return InputError(f"line {row.line} has {len(row.cells):,} fields where the table has {width:,}; {cause}")


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _is_word(cell: str) -> bool:
    return not is_gap(cell) and not is_number(cell) and not _CENSORED.fullmatch(cell)


def _numbers(row: Record, numeric: list[bool]) -> int:
    """How many numbers a row has in the `numeric` columns."""
    return sum(is_number(cell) for cell, wanted in zip(sample(row.cells), numeric) if wanted)


def _is_all_words(row: Record, numeric: list[bool]) -> bool:
    """Whether a row has words, and no number, in the `numeric` columns."""
    words = sum(_is_word(cell) for cell, wanted in zip(sample(row.cells), numeric) if wanted)
    return words >= max(2, sum(numeric) / 2) and not _numbers(row, numeric)


def _has_known_label(row: Record, later: list[list[str]], numeric: list[bool]) -> bool:
    """Whether a row shares a word with the rows of numbers further down, which makes it data and not units."""
    cells = sample(row.cells)
    data = [other for other in later if any(map(is_number, other))]
    return any(_is_word(cell) and not numeric[j] and cell == other[j] for other in data for j, cell in enumerate(cells))


def _could_name(cells: list[str], width: int) -> bool:
    """Whether a row of another length was meant as the header, and not as a title or a comment."""
    if is_remark(cells):
        return len(cells) == width + 1 and cells[0] == "#"
    return len(cells) > max(1, width / 2) and sum(map(is_number, cells)) < len(cells) / 2


def _is_header(row: Record, below: list[list[str]], numeric: list[bool]) -> bool:
    """Whether a row holds column names, judged by how it differs from the rows below. Asks if both are plausible."""
    cells = sample(row.cells)
    numbers = [cell for cell in cells if is_number(cell)]
    if not below:
        return not numbers
    columns = [set(column) for column in zip(*below)]
    new = [j for j, cell in enumerate(cells) if _is_word(cell) and cell not in columns[j]]
    if any(cells[j].lower() in TARGET_NAMES and len(cells[j]) + numeric[j] > 1 for j in new):
        return True
    misplaced = [j for j in new if numeric[j]]
    # A word that never recurs, above a column whose few words do.
    unseen = [j for j in new if len(columns[j]) <= len(below) / 4]
    fractional = any(re.search("[.,]", cell) and is_number(cell) for cell in below[0])
    if _counts_up(numbers) and (misplaced or unseen or (fractional and len(numbers) > 3)):
        return True
    # Years and wavelengths rise or fall, but so does a row of a table of curves.
    axis = len(numbers) > 2 and _is_sorted(numbers) and not _is_sorted(list(filter(is_number, below[-1])))
    if not any(numeric):
        if len(new) == _filled(cells) or len(new) <= len(cells) / 2:
            return len(new) == _filled(cells)
    elif (misplaced and len(new) > len(numbers)) or (axis and (misplaced or unseen) and len(numbers) > 5):
        return True
    elif not misplaced:
        codes = fractional and len(numbers) > 2 and all(map(str.isdigit, numbers))
        counting = _counts_up(numbers) and len(numbers) > 3 - fractional
        if not (counting or (unseen and (axis or codes)) or (axis and codes and len(numbers) > 5)):
            return False
    raise InputError(
        f"line {row.line} could be column names or data, with {shown(cells[(misplaced or new or [0])[0]])} "
        "in it; say which (header=True or header=False)"
    )


def _counts_up(numbers: list[str]) -> bool:
    """Whether the numbers are 0, 1, 2, ... or 1, 2, 3, ..., as the names of a bare array's columns are."""
    head = numbers[:90]
    return len(head) >= 2 and head in ([str(k + first) for k in range(len(head))] for first in (0, 1))


def _is_sorted(numbers: list[str]) -> bool:
    """Whether the numbers only rise or only fall, as years and wavelengths do."""
    keys = [[float(part) for part in re.findall(r"[0-9]+(?:\.[0-9]+)?", cell.replace(",", "."))] for cell in numbers]
    return all(a < b for a, b in pairwise(keys)) or all(a > b for a, b in pairwise(keys))
