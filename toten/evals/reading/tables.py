"""Records from CSV, TSV and xlsx: finds the header, and pairs each row's cells with it."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any

from toten.errors import UsageError, describe
from toten.evals.reading.cells import settled
from toten.evals.reading.source import MAX_FILE_BYTES, Record, Source, column_key

HEADER_WITHIN_ROWS = 100

_Row = tuple[str, list[Any]]


def delimited(source: Source) -> Iterator[Record]:
    text = source.text()
    csv.field_size_limit(MAX_FILE_BYTES)
    openings = {}
    for delimiter in "\t,;|" if source.path.suffix.lower() == ".tsv" else ",;\t|":
        openings[delimiter] = opening = list[_Row]()
        with suppress(UsageError):  # under the wrong delimiter, quotes seem to be out of place
            opening += islice(_split(source, text, delimiter), HEADER_WITHIN_ROWS)
    best = max(openings, key=lambda delimiter: max((_likeness(source, row) for row in openings[delimiter]), default=0))
    header = _header(source, openings[best] or list(islice(_split(source, text, best), 1)))
    return iter(settled(source, list(_records(islice(_split(source, text, best), header, None))), best == ";"))


def _split(source: Source, text: str, delimiter: str) -> Iterator[_Row]:
    lines = (found[0] for found in re.finditer(r".*\n|.+", text))
    reader, first = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True), 1
    try:
        for cells in reader:
            yield source.line(first), [cell.strip() for cell in cells]
            first = reader.line_num + 1
    except csv.Error:
        cure = 'close it, and write a quotation mark inside a quoted cell as ""'
        raise UsageError(
            f"{source.line(first)}, has a quotation mark that does not end with its cell; {cure}"
        ) from None


def workbook(source: Source) -> Iterator[Record]:
    sheets = _sheets(source)
    if source.sheet is not None:
        if source.sheet not in sheets:
            raise UsageError(f"{source.path} has no sheet {source.sheet!r}; it has {', '.join(sheets)}")
        sheets = {source.sheet: sheets[source.sheet]}
    fitting = [name for name, rows in sheets.items() if any(_fits(source, row) for row in rows[:HEADER_WITHIN_ROWS])]
    if len(fitting) > 1:
        raise UsageError(f"{source.path} has goals on the sheets {', '.join(fitting)}; choose one with --sheet")
    rows = sheets[fitting[0]] if fitting else next(filter(None, sheets.values()), [])
    return iter(settled(source, list(_records(rows[_header(source, rows[:HEADER_WITHIN_ROWS]) :]))))


class _Unreadable(str):
    """In place of a cell that has no value, and says why."""


def _sheets(source: Source) -> dict[str, list[_Row]]:
    import openpyxl

    content, sheets = source.content(), {}
    try:
        with warnings.catch_warnings(action="ignore"):  # they are about styles
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=only) for only in (True, False)
            )
            for sheet, twin in zip(values.worksheets, formulas.worksheets, strict=True):
                if sheet.sheet_state != "visible" and sheet.title != source.sheet:
                    continue
                for each in (sheet, twin):
                    each.reset_dimensions()  # some programs save wrong ones
                sheets[sheet.title] = [
                    (f"{source.path}, sheet {sheet.title}, row {number}", list(map(_cell, cells, written)))
                    for number, (cells, written) in enumerate(zip(sheet.rows, twin.rows, strict=True), 1)
                ]
    except Exception as error:  # a damaged workbook can raise nearly anything
        raise UsageError(f"{source.path} is not a readable .xlsx workbook ({describe(error)})") from None
    return sheets


def _cell(cell: Any, written: Any) -> Any:
    match cell.value:
        case _ if cell.data_type == "e":
            return _Unreadable(f"shows the error {cell.value}")
        case None if written.data_type == "f" and cell.data_type != "str":
            return _Unreadable("has a formula that was never calculated; open the file in a spreadsheet and save it")
        case None:
            return ""
        case str(text):
            return text.replace("_x000D_", "").replace("\r\n", "\n").strip()
        case float(number):
            return int(number) if number.is_integer() else float(f"{number:.15g}")  # as a spreadsheet shows it
        case datetime() as moment if moment.time() == time():
            return moment.date().isoformat()
        case date() | time() | timedelta() as moment:
            return str(moment)
    return cell.value


def _keys(row: _Row) -> list[str]:
    return [column_key(str(cell)[:200]) for cell in row[1]]


def _fits(source: Source, row: _Row) -> bool:
    return set(map(column_key, source.needed)) <= set(_keys(row))


def _likeness(source: Source, row: _Row) -> int:
    """How much a row looks like the header."""
    known = set(map(column_key, [*source.needed, *source.optional]))
    return 100 * _fits(source, row) + len(known.intersection(_keys(row)))


def _header(source: Source, opening: list[_Row]) -> int:
    if not any(any(cells) for _, cells in opening):
        raise UsageError(f"{source.path} has no goals")
    at = max(range(len(opening)), key=lambda at: (_likeness(source, opening[at]), sum(map(bool, opening[at][1]))))
    if not _fits(source, opening[at]):
        place, cells = opening[at]
        missing = next(name for name in source.needed if column_key(name) not in _keys(opening[at]))
        found = ", ".join(str(cell)[:40] for cell in cells[:30] if cell != "")
        cure = "Add a header row, rename a column, or map one, as in --column goal=question"
        raise UsageError(f'{place}, has no column "{missing}"; it has: {found}. {cure}')
    return at


def _records(rows: Iterable[_Row]) -> Iterator[Record]:
    rows = iter(rows)
    header = next(rows)
    keys = _keys(header)
    if twice := next((key for at, key in enumerate(keys) if key and key in keys[:at]), None):
        raise UsageError(f'{header[0]}, has two columns named "{twice}"; rename one')
    for place, cells in rows:
        if all(cell == "" for cell in cells) or cells == header[1]:
            continue
        if extra := [cell for cell in cells[len(keys) :] if cell != ""]:
            cure = "give its column a name, or put quotation marks around a cell that holds the delimiter"
            raise UsageError(f"{place}, has more cells than the header, such as {str(extra[0])[:40]!r}; {cure}")
        record = dict.fromkeys(keys, "") | dict(zip(keys, cells, strict=False))
        record.pop("", None)
        for key, cell in record.items():
            if isinstance(cell, _Unreadable):
                raise UsageError(f'{place}, column "{key}", {cell}')
        yield Record(place, record)
