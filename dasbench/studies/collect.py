"""`dasbench.collect_study`: from the readers' files to ratings that lie beside each system."""

import csv
import io
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from dasbench.comparing.ratings import Ratings
from dasbench.errors import DasbenchError, unknown
from dasbench.scoring.per_document import as_text
from dasbench.storage import fingerprint, write_atomically
from dasbench.studies.agreement import ReaderAgreement, agreement
from dasbench.studies.answers import Answers, read_answers, reader_kind
from dasbench.studies.key import RETURNED, Key
from dasbench.studies.results import StudyResults
from dasbench.text.tokenizers import count_words

RATINGS_FILE = "ratings.csv"
UNNAMED = "readers who did not say whether they are people or a model"

Read = dict[int, dict[int, list[list[int]]]]
"""By document and reader: the answers [summaries, questions]."""


def collect_study(
    folder: str | Path, *, by: str | None = None, baseline: str | None = None, encoding: str | None = None
) -> StudyResults:
    """Check the readers' files, and make their ratings values of the systems. It can be repeated as more come in.

    A reader's document counts once all its summaries have all their answers, so that every comparison is paired.

    Args:
        folder: What `create_study` wrote, with the readers' files in `returned/`.
        by: `people`, `model` or `model NAME`. By default, what the readers said of themselves.
        baseline: The name of the system that differences are taken from. By default plain `beam`, or the first.
        encoding: That of the readers' files, if it is not UTF-8.
    """
    folder = Path(folder).expanduser()
    key = Key.load(folder)
    names = [one.name for one in key.systems]
    if baseline is not None and baseline not in names:
        raise unknown("baseline", baseline, names)
    answers = read_answers(folder, key, encoding)
    read, notes = _complete(key, answers)
    if not read:
        raise DasbenchError(
            f"No document is rated in full. Put the readers' files in {folder / RETURNED}. {' '.join(notes)}"
        )
    readers = sorted({reader for some in read.values() for reader in some})
    kinds = [reader_kind(by, "--by")] if by else [answers.readers.get(reader, UNNAMED) for reader in readers]
    if UNNAMED in kinds:
        notes.append("Say who read with --by people, or --by 'model NAME'.")
    places = sorted(read, key=lambda place: key.documents[place].id)
    documents = [key.documents[place] for place in places]
    ratings = Ratings(
        study=key.study,
        collected=datetime.now(UTC).isoformat(timespec="seconds"),
        read_by=" and ".join(dict.fromkeys(kinds)),
        questions=key.questions,
        ids=tuple(one.id for one in documents),
        summaries=[list(one.written_by) for one in documents],
        words=[[count_words(one.summaries[at]) for at in one.written_by] for one in documents],
        answers=[np.mean([*read[at].values()], axis=0)[[*key.documents[at].written_by]].tolist() for at in places],
        has_human=key.systems[-1].path is None,
    )
    write_atomically(folder / RATINGS_FILE, _ratings_csv(key, places, ratings))
    for at, system in enumerate(key.systems):
        if system.path and system.path.exists():
            outputs = fingerprint([one.digests[at] for one in documents])
            ratings.model_copy(update={"own": at, "own_outputs": outputs}).save(system.path)
        elif system.path:
            notes.append(
                f"{system.path} is gone, so tables won't show {system.name}'s ratings. Mend its path in the key."
            )
    base = key.baseline if baseline is None else names.index(baseline)
    return StudyResults.of(ratings, names, base, _agreement(key, read), notes)


def _complete(key: Key, answers: Answers) -> tuple[Read, list[str]]:
    """The documents that are rated in full, and a note on what each reader has left."""
    read: Read = {}
    notes = []
    for reader in key.sheets:
        left = []
        for number, (_, items) in enumerate(key.sheet(reader), 1):
            gaps = [
                (item, one.name) for item in items for one in key.questions if (item, one.name) not in answers.numbers
            ]
            if not gaps:
                rows = [[answers.numbers[item, one.name] for one in key.questions] for item in items]
                read.setdefault(items[0].document, {})[reader] = rows
            elif len(gaps) == len(items) * len(key.questions):
                left.append(str(number))
            else:
                left.append(f"{number} (no {gaps[0][1]} for {gaps[0][0].code}{', …' * (len(gaps) > 1)})")
        if left == [str(number) for number in range(1, len(key.sheets[reader]) + 1)]:
            notes.append(f"Missing: all of reader {reader}'s sheet.")
        elif left:
            notes.append(f"Missing from reader {reader}: document{'s' * (len(left) > 1)} {', '.join(left)}.")
    return read, notes


def _agreement(key: Key, read: Read) -> Mapping[str, ReaderAgreement]:
    twice = [pair for some in read.values() if len(some) == 2 for pair in zip(*some.values(), strict=True)]
    questions = enumerate(key.questions) if twice else ()
    return {one.name: agreement([(first[at], second[at]) for first, second in twice]) for at, one in questions}


def _ratings_csv(key: Key, places: Sequence[int], ratings: Ratings) -> str:
    """A row for each document and system, as `meta-evaluate` reads it."""
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(["id", "article_id", "system", "source", "output", *(one.name for one in key.questions)])
    for place, answers in zip(places, ratings.answers, strict=True):
        document = key.documents[place]
        for system, at, numbers in zip(key.systems, document.written_by, answers, strict=True):
            texts = f"{document.id} {system.name}", document.id, system.name, document.source, document.summaries[at]
            writer.writerow([*map(as_text, texts), *numbers])
    return stream.getvalue()
