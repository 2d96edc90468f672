"""Reading a file of any supported format into checked rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dasbench.data.columns import Columns, Positions
from dasbench.data.grids import Record, read_delimited, read_workbook
from dasbench.data.json_rows import read_json
from dasbench.data.stories import read_story
from dasbench.data.streams import (
    MAX_CHARACTERS,
    fault,
    format_of,
    open_bytes,
    place,
    too_long,
    uncompressed_name,
)
from dasbench.errors import DasbenchError

_JSON = (".jsonl", ".ndjson", ".json")
_DELIMITED = (".csv", ".tsv")
FORMATS = (*_JSON, *_DELIMITED, ".parquet", ".xlsx", ".story")


@dataclass(frozen=True, slots=True)
class Row:
    """One row's text. A role that the file has no column for is None."""

    path: Path
    line: int
    id: str | None = None
    source: str | None = None
    references: tuple[str, ...] = ()
    output: str | None = None
    split: str | None = None


def read_rows(path: Path, columns: Columns, encoding: str | None, *, lenient: bool = False) -> Iterator[Row]:
    """Stream the rows. With `lenient`, null cells are empty and a row may have no reference."""
    known: dict[tuple[str, ...], Positions] = {}
    for line, header, cells in _records(path, columns, encoding, lenient):
        positions = known.get(header)
        if positions is None:
            positions = known[header] = columns.locate(header, place(path, line))
            if len(known) == 1:
                columns.announce_rivals(header, positions, path)
            elif uneven := positions.keys() ^ next(iter(known.values())).keys():
                raise fault(path, line, f"only some rows have '{min(uneven)}'. Give it in all, or in none.")
        texts: dict[str, str] = {}
        references: tuple[str, ...] = ()
        for role, found in positions.items():
            if role == "reference":
                references = _references([cells[index] for index in found], path, line)
            else:
                cell = cells[found[0]]
                texts[role] = "" if lenient and cell is None else _text(cell, role, path, line)
        if "reference" in positions and not (references or lenient):
            raise fault(path, line, "the reference is null or empty. Fill it in, or remove the row.")
        if texts.get("id") == "":
            raise fault(path, line, "the id is empty. Fill it in, or ignore the ids with --columns id=")
        yield Row(path, line, references=references, **texts)


def _records(path: Path, columns: Columns, encoding: str | None, lenient: bool) -> Iterator[Record]:
    if path.is_dir():
        raise DasbenchError(f"{path} is a folder. Give one of the files in it.")
    kind = format_of(path)
    if kind in _JSON:
        return ((line, tuple(fields), [*fields.values()]) for line, fields in read_json(path, encoding))
    if kind in _DELIMITED:
        return read_delimited(path, columns, encoding, ragged=lenient)
    if kind == ".xlsx":
        return read_workbook(path, columns)
    if kind == ".parquet":
        return _read_parquet(path, columns)
    if kind == ".story":
        cells = (uncompressed_name(path).stem, *read_story(path, encoding))
        return iter([(1, ("id", "source", "reference"), cells)])
    raise DasbenchError(
        f"{path} {'has no known format' if path.exists() else 'does not exist'}. "
        f"Give a file whose name ends in one of {', '.join(FORMATS)}, with or without .gz."
    )


def _read_parquet(path: Path, columns: Columns) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    with open_bytes(path) as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            names = table.schema_arrow.names
            positions = columns.locate(names, str(path))
            columns.announce_rivals(names, positions, path)
            wanted = {names[index] for found in positions.values() for index in found}
            header = tuple(sorted(wanted | {*names} & {*columns.native.values()}))
            number = 0
            for batch in table.iter_batches(128, columns=header, use_threads=False):
                for cells in zip(*(batch[name].to_pylist() for name in header), strict=True):
                    number += 1
                    yield number, header, cells
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise DasbenchError(f"{path} is not a whole Parquet file ({error}). Get it again.") from None


def _references(cells: Sequence[object], path: Path, line: int) -> tuple[str, ...]:
    """The references in a row's cells. A document with fewer than others leaves some cells empty."""
    texts: list[str] = []
    for cell in cells:
        if isinstance(cell, list):
            if not all(isinstance(item, str) for item in cell):
                raise fault(path, line, "the list of references holds something that is not text. Mend it.")
            texts += [_text(item, "reference", path, line) for item in cell]
        elif cell is not None:
            texts.append(_text(cell, "reference", path, line))
    return tuple(filter(None, texts))


def _text(cell: object, role: str, path: Path, line: int) -> str:
    if isinstance(cell, str):
        if len(cell) > MAX_CHARACTERS:
            raise too_long(path, line)
        try:
            cell.encode()
        except UnicodeEncodeError as error:
            problem = f"the {role} holds half a character, {cell[error.start]!a}. Remove or complete it."
            raise fault(path, line, problem) from None
        return (cell.replace("\r\n", "\n") if "\r" in cell else cell).strip()
    if cell is None or (isinstance(cell, float) and not math.isfinite(cell)):
        raise fault(path, line, f"the {role} is null. Fill it in, or remove the row.")
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return str(cell).removesuffix(".0")
    raise fault(path, line, f"the {role} is a {type(cell).__name__}, not text. Store it as one text.")
