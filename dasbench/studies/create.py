"""`dasbench.create_study`: sample documents, hide who wrote what, and write a sheet for each reader."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import pydantic

from dasbench.comparing.costs import default_baseline
from dasbench.comparing.systems import ReadOptions, SystemPaths, load_systems
from dasbench.data.config import read_config
from dasbench.data.identity import source_hash
from dasbench.data.sampling import sample
from dasbench.errors import DasbenchError
from dasbench.progress import log
from dasbench.records import Example, Prediction
from dasbench.scoring.questions import QUESTIONS, Question
from dasbench.scoring.remarks import name_documents
from dasbench.scoring.scores import Fingerprints
from dasbench.storage import write_atomically
from dasbench.studies.blinding import evened
from dasbench.studies.key import LETTERS, RETURNED, SHEETS, Key, StudiedDocument, StudiedSystem
from dasbench.studies.sheets import sheet_csv, sheet_page
from dasbench.text.prepared import Text
from dasbench.text.tokenizers import count_words

USUAL_DOCUMENTS, OVERLAP_ONE_IN = 100, 5
_CONSONANTS = "bcdfghjkmnpqrstvwxz"


class _Config(pydantic.BaseModel, extra="forbid"):
    instructions: str = (
        "Read each document, then answer every question about each of its summaries. Judge a summary by itself and "
        "by the document alone. The summaries are in a new random order for each document, and all are in lower case."
    )
    questions: tuple[Question, ...] = pydantic.Field(QUESTIONS, min_length=1)

    @pydantic.field_validator("questions")
    @classmethod
    def _check_names(cls, questions: tuple[Question, ...]) -> tuple[Question, ...]:
        names = ["item", "text", "id", "article_id", "system", "source", "output", *(one.name for one in questions)]
        if twice := [name for at, name in enumerate(names) if name in names[:at]]:
            raise ValueError(f"the name '{twice[0]}' is taken")
        return questions


@dataclass(frozen=True)
class Study:
    """What `create_study` wrote. Readers get `pages` or `sheets`, and nothing else of the folder."""

    folder: Path
    pages: tuple[Path, ...]
    sheets: tuple[Path, ...]
    documents: int
    systems: tuple[str, ...]


def create_study(
    systems: SystemPaths,
    out: str | Path,
    *,
    documents: int | None = None,
    readers: int = 1,
    overlap: int | None = None,
    max_words: int | None = None,
    sample_seed: int = 0,
    config: str | Path | None = None,
    **reading: Unpack[ReadOptions],
) -> Study:
    """Write blind sheets on which readers rate the systems' summaries and the human one.

    Args:
        systems: Runs, folders of runs or files of outputs. Documents are drawn from those that all of them have.
        out: A new or empty folder.
        documents: How many to draw. By default 100, or all if there are fewer.
        readers: The documents are dealt out among this many sheets.
        overlap: How many documents a second reader gets too, to measure agreement. By default a fifth.
        max_words: Draw only documents whose source has at most this many words.
        sample_seed: Decides which documents are drawn. The order of summaries is random whatever the seed.
        config: A TOML, YAML or JSON file with `questions` and `instructions`.
        reading: How files of outputs are read, as in `dasbench.score`.
    """
    folder, asked = Path(out).expanduser(), _read_config(config)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DasbenchError(f"{folder} is not an empty folder, and may hold a study's only key. Choose another --out.")
    loaded = load_systems(systems, **reading)
    if loaded.unfinished:
        raise DasbenchError(f"Unfinished: {loaded.unfinished[0]}. Finish it, or name only the other runs.")
    if len(loaded.systems) >= len(LETTERS):
        raise DasbenchError(f"A sheet has room for {len(LETTERS) - 1} systems, not {len(loaded.systems)}. Name fewer.")
    outputs = [{row.id: row for row in one.predictions()} for one in loaded.systems]
    drawn = _draw(outputs, documents, max_words, sample_seed)
    has_human = all(one.references for one in drawn)
    rng = random.SystemRandom()
    studied = [StudiedSystem(name=one.name, path=one.path.resolve()) for one in loaded.systems]
    key = Key(
        study="".join(rng.choices(_CONSONANTS, k=4)),
        instructions=asked.instructions,
        questions=asked.questions,
        systems=(*studied, *[StudiedSystem(name="human", path=None)] * has_human),
        baseline=loaded.systems.index(default_baseline(loaded.systems)),
        documents=tuple(_blind(one, [rows[one.id] for rows in outputs], has_human, rng) for one in drawn),
        sheets=_deal(len(drawn), readers, overlap, rng),
    )
    key.save(folder)
    (folder / RETURNED).mkdir()
    pages = {reader: folder / SHEETS / f"reader-{reader}.html" for reader in key.sheets}
    for reader, page in pages.items():
        write_atomically(page, sheet_page(key, reader))
        write_atomically(page.with_suffix(".csv"), sheet_csv(key, reader))
    sheets = tuple(page.with_suffix(".csv") for page in pages.values())
    return Study(folder, tuple(pages.values()), sheets, len(drawn), tuple(one.name for one in key.systems))


def _read_config(path: str | Path | None) -> _Config:
    try:
        return _Config.model_validate(read_config(Path(path)) if path else {})
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        raise DasbenchError(f"{path}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None


def _draw(
    outputs: Sequence[dict[str, Prediction]], limit: int | None, max_words: int | None, seed: int
) -> list[Example]:
    """Each distinct source once."""
    examples: dict[str, Example] = {}
    unlike = []
    for id in (id for id in outputs[0] if all(id in rows for rows in outputs)):
        sources = {text for rows in outputs if (text := rows[id].source) and text.strip()}
        references = next((rows[id].references for rows in outputs if rows[id].references), ())
        if len(sources) > 1 and len(set(map(source_hash, sources))) > 1:
            unlike.append(id)
        elif sources and count_words(source := min(sources)) <= (max_words or len(source)):
            examples.setdefault(source_hash(source), Example(id, source, references))
    if unlike:
        raise DasbenchError(f"The systems have different sources in {name_documents(unlike)}. Give runs of one task.")
    if not examples:
        short = f" of at most {max_words:,} words" if max_words else ""
        raise DasbenchError(
            f"The systems share no document that has a source{short}. "
            "Give runs of one task and split, or files with a `source` column and the same ids."
        )
    if limit is not None and limit < 1:
        raise DasbenchError("--documents must be at least 1.")
    if limit and limit > len(examples):
        log.warning(f"There are only {len(examples):,} documents to draw from, so the study has them all.")
    return sample(examples.values(), limit or USUAL_DOCUMENTS, seed)[0]


def _blind(example: Example, rows: Sequence[Prediction], has_human: bool, rng: random.Random) -> StudiedDocument:
    texts = [evened(Text(one).text) for one in (*(row.output for row in rows), *example.references[:has_human])]
    summaries = list(dict.fromkeys(texts))
    rng.shuffle(summaries)
    return StudiedDocument(
        id=example.id,
        source=example.source,
        summaries=tuple(summaries),
        written_by=tuple(map(summaries.index, texts)),
        digests=tuple(digest.tobytes().hex() for digest in Fingerprints.of(rows).outputs),
    )


def _deal(documents: int, readers: int, overlap: int | None, rng: random.Random) -> dict[int, tuple[int, ...]]:
    """In turn, so that the sheets are equally long. A document of the overlap also goes to the next reader."""
    if overlap is None:
        overlap = -(-documents // OVERLAP_ONE_IN) if readers > 1 else 0
    if not 1 <= readers <= documents:
        raise DasbenchError(f"--readers must be from 1 to the number of documents, {documents:,}.")
    if not 0 <= overlap <= (documents if readers > 1 else 0):
        raise DasbenchError(f"--overlap needs two readers or more, and at most the {documents:,} documents.")
    sheets: dict[int, list[int]] = {reader: [] for reader in range(1, readers + 1)}
    turns = (place for place in range(documents) for _ in range(1 + (place < overlap)))
    for turn, place in enumerate(turns):
        sheets[turn % readers + 1].append(place)
    return {reader: tuple(rng.sample(places, len(places))) for reader, places in sheets.items()}
