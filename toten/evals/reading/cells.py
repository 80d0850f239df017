"""What only a whole column can settle: how its numbers are written, and whether the last row is a total."""

import re
from collections.abc import Sequence

from toten.errors import UsageError
from toten.evals.reading.source import Record, Source, column_key

_PLAIN = re.compile(r"-?[0-9]+([.,][0-9]+)*")
_CONTINENTAL = re.compile(r"-?([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?")
_ENGLISH = re.compile(r"-?([0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?")
_ACCOUNTING = re.compile(r"\(([0-9][0-9.,]*)\)|([0-9][0-9.,]*)-")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")


def settled(source: Source, records: Sequence[Record], has_semicolons: bool = False) -> Sequence[Record]:
    """The records, with the numbers of their value columns in one notation. An ambiguous cell is refused."""
    if records[1:] and any(_is_total(records[-1].value[column_key(name)]) for name in source.needed[:1]):
        raise UsageError(f"{records[-1].place}, is a total, not a goal; remove the row")
    for key in map(column_key, source.values):
        _settle(key, [record for record in records if isinstance(record.value.get(key), str)], has_semicolons)
    return records


def _is_total(cell: object) -> bool:
    return str(cell).casefold().rstrip(":") in ("total", "totals", "grand total", "sum")


def _settle(key: str, records: Sequence[Record], has_semicolons: bool) -> None:
    numbers = {cell for record in records if _PLAIN.fullmatch(cell := record.value[key])}
    readings = {(bool(_ENGLISH.fullmatch(cell)), bool(_CONTINENTAL.fullmatch(cell))) for cell in numbers}
    is_english, is_continental = (True, False) in readings, (False, True) in readings
    # Semicolons come from spreadsheets that write a decimal comma, so there 1,234 needs other cells to decide it.
    is_unclear = is_english == is_continental and has_semicolons
    for record in records:
        cell, where = record.value[key], f'{record.place}, column "{key}",'
        if _SPREADSHEET_ERROR.fullmatch(cell):
            raise UsageError(f"{where} shows the error {cell}")
        if numbers and (negative := _ACCOUNTING.fullmatch(cell)):
            raise UsageError(
                f"{where} has {cell}; write -{negative[1] or negative[2]} if it is negative, or drop the sign"
            )
        if cell not in numbers or not _CONTINENTAL.fullmatch(cell):
            continue
        if is_unclear and _ENGLISH.fullmatch(cell) and re.search("[.,]", cell):
            whole, decimal = re.sub("[.,]", "", cell), cell.replace(",", ".") + "0"
            raise UsageError(f"{where} has {cell}, which can be read in two ways; write {whole} or {decimal}")
        if is_continental and not is_english:
            record.value[key] = cell.replace(".", "").replace(",", ".")
