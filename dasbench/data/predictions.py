"""Reading outputs to be scored: from one table, or from line-aligned text files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dasbench.data.columns import Columns
from dasbench.data.identity import identify
from dasbench.data.rows import FORMATS, Row, read_rows
from dasbench.data.streams import fault, format_of, open_text
from dasbench.errors import DasbenchError
from dasbench.records import Prediction


def read_predictions(
    path: str | Path, columns: Mapping[str, str] | None = None, encoding: str | None = None
) -> list[Prediction]:
    """The rows of a table with `reference` and `output`, and perhaps `id` and `source`, in file order."""
    wanted = Columns(("reference", "output"), ("id", "source"), columns or {})
    return _predictions(list(read_rows(Path(path), wanted, encoding)), Path(path))


def read_aligned(
    outputs: str | Path,
    references: Sequence[str | Path],
    sources: str | Path | None = None,
    encoding: str | None = None,
) -> list[Prediction]:
    """One document a line. Each file in `references` gives every document one more reference."""
    if not references:
        raise DasbenchError("There is nothing to score against. Pass --references with a file.")
    outputs = Path(outputs)
    texts = _lines(outputs, encoding)

    def aligned(path: str | Path) -> list[str]:
        lines = _lines(Path(path), encoding)
        if len(lines) != len(texts):
            raise DasbenchError(
                f"{outputs} has {len(texts):,} lines, but {path} has {len(lines):,}. "
                "Give each document exactly one line in each file, a blank one for an empty output."
            )
        return lines

    reference_lines = [aligned(path) for path in references]
    source_lines = None if sources is None else aligned(sources)
    rows = []
    for index, text in enumerate(texts):
        human = tuple(lines[index] for lines in reference_lines if lines[index])
        if not human:
            problem = "the reference is empty. Fill it in, or remove this line from every file."
            raise fault(Path(references[0]), index + 1, problem)
        source = source_lines[index] if source_lines else None
        rows.append(Row(outputs, index + 1, source=source, references=human, output=text))
    return _predictions(rows, outputs)


def _lines(path: Path, encoding: str | None) -> list[str]:
    """Only a line feed ends a line: any other break would shift every later pair."""
    if format_of(path) in FORMATS:
        raise DasbenchError(
            f"{path} is named as a table, not as text with one document a line. "
            "Score it as one file with reference and output columns, or rename it to .txt."
        )
    with open_text(path, encoding, newline="\n") as stream:
        return [line.strip() for line in stream.lines()]


def _predictions(rows: list[Row], path: Path) -> list[Prediction]:
    if not rows:
        raise DasbenchError(f"{path} has no rows. Give a file with at least one output.")
    # Repeats of a document are numbered by their output, so that row order changes no id.
    ordered = sorted(range(len(rows)), key=lambda at: "" if rows[at].id else rows[at].output or "")
    ids = dict(zip(ordered, (name for name, _ in identify(rows[index] for index in ordered)), strict=True))
    return [Prediction(ids[at], row.source, row.references, row.output or "") for at, row in enumerate(rows)]
