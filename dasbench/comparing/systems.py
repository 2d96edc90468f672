"""Finding the systems to compare: runs, folders of runs, and files of outputs made elsewhere."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypedDict, Unpack

import numpy as np

from dasbench.comparing.score_cache import ScoreCache
from dasbench.data.predictions import read_predictions
from dasbench.errors import DasbenchError
from dasbench.records import Prediction
from dasbench.runs.record import RUN_FILE, RunRecord
from dasbench.scoring.remarks import in_order
from dasbench.scoring.scores import OUTPUTS_FILE, Scores


@dataclass(frozen=True, eq=False)
class System:
    """One set of scored outputs. `record` is None for a file."""

    name: str
    """Unique among the systems that were loaded together."""
    label: str
    """What `name` was before it was made unique."""
    path: Path
    scores: Scores = field(repr=False)
    record: RunRecord | None = field(repr=False)
    read: Callable[[], list[Prediction]] | None = field(default=None, repr=False)
    """None where only the scores were kept."""
    edited: int = 0
    """How many documents of a run were changed after it had finished."""

    def __fspath__(self) -> str:
        return str(self.path)

    def predictions(self) -> list[Prediction]:
        """The texts, read anew on each call, in the order of `scores.ids`."""
        if self.read is None:
            raise DasbenchError(f"{self.path} holds scores and no texts. Give the run with its {OUTPUTS_FILE}.")
        return in_order(self.read())


@dataclass(frozen=True)
class Unfinished:
    """A run that has been started. It is named, and never ranked."""

    name: str
    path: Path
    done: int
    total: int
    record: RunRecord = field(repr=False)

    def __str__(self) -> str:
        return f"{self.name} ({self.done:,} of {self.total:,} documents, in {self.path})"

    def to_json(self) -> dict[str, object]:
        return {"name": self.name, "path": str(self.path), "done": self.done, "total": self.total}


@dataclass(frozen=True)
class Loaded:
    systems: tuple[System, ...]
    unfinished: tuple[Unfinished, ...]


SystemPath: TypeAlias = str | os.PathLike[str]
"""A path, a `Run`, or a `System`, which is taken as it is."""
SystemPaths: TypeAlias = SystemPath | Iterable[SystemPath] | Loaded


class ReadOptions(TypedDict, total=False):
    """As in `dasbench.score`. `columns` and `encoding` are for files; `settings` apply to runs too."""

    columns: Mapping[str, str] | None
    encoding: str | None
    settings: Mapping[str, object] | None


def load_systems(paths: SystemPaths, metrics: Sequence[str] = (), **reading: Unpack[ReadOptions]) -> Loaded:
    """The systems at `paths`, each once, in order.

    Args:
        paths: Runs, folders of runs, or files of outputs.
        metrics: Metrics to score for the systems that lack them.
        reading: `columns`, `encoding` and `settings`, for reading and scoring files of outputs.
    """
    if isinstance(paths, Loaded):
        return paths
    cache = ScoreCache(metrics, reading.get("settings") or {})
    found: dict[Path, System | Unfinished] = {}
    for source in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if isinstance(source, System):
            found.setdefault(source.path.resolve(), source)
            continue
        for path in _expand(Path(source).expanduser()):
            if path.resolve() not in found:
                found[path.resolve()] = _run(path, cache) if path.is_dir() else _file(path, cache, reading)
    if not found:
        raise DasbenchError("There is nothing to compare. Give runs, folders of runs or files of outputs.")
    systems = [one for one in found.values() if isinstance(one, System)]
    return Loaded(
        named([one if one.record else _with_shared_ids(one, systems) for one in systems]),
        tuple(one for one in found.values() if isinstance(one, Unfinished)),
    )


def _with_shared_ids(file: System, systems: Sequence[System]) -> System:
    """`file` under the ids of the first run, or else the first file, that has its documents."""
    renamed = ((one, with_ids_of(one, file)) for one in sorted(systems, key=lambda one: one.record is None))
    return next(ours for one, ours in renamed if ours.scores.ids == one.scores.ids)


def with_ids_of(first: System, system: System) -> System:
    """`system` under the ids of `first`, where they have the same documents under different ids; else unchanged.

    That happens when files have no `id` column and only one has the sources, or the references.
    """
    pair = ours, theirs = system.scores, first.scores
    kinds = [kind for kind in ("references", "sources") if all(vars(one.fingerprints)[kind].any() for one in pair)]
    if ours.ids == theirs.ids or ours.n != theirs.n or not kinds:
        return system
    our_keys, their_keys = (np.hstack([vars(one.fingerprints)[kind] for kind in kinds]) for one in pair)
    places = np.empty(ours.n, np.intp)
    places[np.lexsort(their_keys.T)] = np.lexsort(our_keys.T)
    if not np.array_equal(our_keys[places], their_keys):
        return system
    new_ids = dict(zip((ours.ids[place] for place in places), theirs.ids, strict=True))
    scores = replace(ours.take(places), ids=theirs.ids)

    def read() -> list[Prediction]:
        return [replace(row, id=new_ids.get(row.id, row.id)) for row in system.predictions()]

    return replace(system, scores=scores, read=read if system.read else None)


def load_one(path: SystemPath, role: str, metrics: Sequence[str] = (), **reading: Unpack[ReadOptions]) -> System:
    """The one finished system at `path`. `role` names it in messages."""
    loaded = load_systems(path, metrics, **reading)
    if (count := len(loaded.systems) + len(loaded.unfinished)) > 1:
        raise DasbenchError(f"{os.fspath(path)} holds {count} runs, and the {role} must be one. Give its own folder.")
    if loaded.unfinished:
        raise DasbenchError(f"The {role} is unfinished: {loaded.unfinished[0]}. Run its command again to finish it.")
    return loaded.systems[0]


def _expand(path: Path) -> list[Path]:
    if not path.exists():
        raise DasbenchError(f"{path} does not exist. Give a run's folder, a folder of runs or a file of outputs.")
    if not path.is_dir():
        return [path.parent if path.name in (OUTPUTS_FILE, RUN_FILE) and path.with_name(RUN_FILE).exists() else path]
    if runs := list(_runs_under(path)):
        return runs
    raise DasbenchError(f"{path} holds no run. Give a folder that `dasbench run` wrote, or name each file of outputs.")


def _runs_under(folder: Path) -> Iterator[Path]:
    if (folder / RUN_FILE).is_file():
        yield folder
        return
    for child in sorted(folder.iterdir()):
        linked_elsewhere = child.is_symlink() and not (child / RUN_FILE).is_file()
        if child.is_dir() and not child.name.startswith(".") and not linked_elsewhere:
            yield from _runs_under(child)


def _run(folder: Path, cache: ScoreCache) -> System | Unfinished:
    record, outputs = RunRecord.load(folder), folder / OUTPUTS_FILE
    read = partial(read_predictions, outputs) if outputs.is_file() else None
    if not record.finished:
        done = outputs.read_bytes().count(b"\n") if read else 0
        return Unfinished(record.label, folder, done, record.data.n, record)
    scores, edited = cache.of_run(folder)
    if scores.n < record.data.n:
        return Unfinished(record.label, folder, scores.n, record.data.n, record)
    label = f"{record.label} (edited)" if edited else record.label
    return System(label, label, folder, scores, record, read, edited)


def _file(path: Path, cache: ScoreCache, reading: ReadOptions) -> System:
    read = partial(read_predictions, path, reading.get("columns"), reading.get("encoding"))
    label = Path(path.stem).stem if path.suffix.lower() in (".gz", ".zip") else path.stem
    notes: list[str] = []
    scores = cache.of_file(path, partial(read, notes))
    return System(label, label, path, replace(scores, notes=(*notes, *scores.notes)), None, read)


_QUALIFIERS: tuple[Callable[[RunRecord], object], ...] = (
    lambda record: record.task,
    lambda record: record.model and Path(record.model.name).name,
    lambda record: record.model and record.model.dtype,
    lambda record: record.model and f"weights {record.model.fingerprint[:6]}",
    lambda record: record.data.split,
    lambda record: f"n={record.data.n}",
    lambda record: record.training and f"trained on {record.training.n}",
    lambda record: None if record.seed is None else f"seed {record.seed}",
)


def named(systems: Sequence[System]) -> tuple[System, ...]:
    """The systems under their labels, with what tells them apart added where labels coincide."""
    names = [one.label for one in systems]
    for label in set(names):
        places = [place for place, one in enumerate(systems) if one.label == label]
        if len(places) > 1:
            for place, words in zip(places, _telling_apart([systems[place] for place in places]), strict=True):
                names[place] = f"{label} ({', '.join(words)})" if words else label
    for place, name in enumerate(names):
        copies = 1
        while names[place] in names[:place]:
            copies += 1
            names[place] = f"{name} #{copies}"
    return tuple(replace(one, name=name) for one, name in zip(systems, names, strict=True))


def setup_notes(systems: Sequence[System]) -> Iterator[str]:
    """What differs between runs that are shown together, and is in none of their labels."""
    records = {one.name: one.record for one in systems if one.record}
    models = {name: record.model for name, record in records.items() if record.model}
    ambiguous = {
        a.name for a in models.values() for b in models.values() if a.name == b.name and a.fingerprint != b.fingerprint
    }
    weights = {
        name: model.name + (f" with weights {model.fingerprint[:6]}" if model.name in ambiguous else "")
        for name, model in models.items()
    }
    topics = {
        "Different weights share a model's name" if ambiguous else "The models differ": weights,
        "The precisions differ": {name: model.dtype for name, model in models.items()},
        "The training sets differ": {
            name: f"{record.training.n:,} documents, fingerprint {record.training.fingerprint[:6]},"
            for name, record in records.items()
            if record.training
        },
    }
    for topic, uses in topics.items():
        if len(kinds := dict.fromkeys(uses.values())) > 1:
            users = (f"{kind} for {', '.join(name for name in uses if uses[name] == kind)}" for kind in kinds)
            yield f"{topic}: {'; '.join(users)}."


def _telling_apart(systems: Sequence[System]) -> list[tuple[str, ...]]:
    paths = [one.path.resolve() for one in systems]
    shared = len(Path(os.path.commonpath(paths)).parts)
    columns = [[one.record and qualifier(one.record) for one in systems] for qualifier in _QUALIFIERS]
    columns += [[path.parts[shared:][:1] and path.parts[shared] for path in paths]]
    columns += [["/".join(path.parts[shared + 1 :]) for path in paths]]
    words: list[tuple[str, ...]] = [()] * len(systems)
    for column in columns:
        longer = [(*some, str(word)) if word else some for some, word in zip(words, column, strict=True)]
        if len(set(longer)) > len(set(words)):
            words = longer
    return words
