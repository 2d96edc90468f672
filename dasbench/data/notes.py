"""What a user should know about the documents of a run."""

from collections import Counter
from collections.abc import Sequence

from dasbench.data.identity import normalise
from dasbench.records import Example


def counted(label: str, names: Sequence[str]) -> list[str]:
    """A note that counts `names` and shows the first few, or no note where there are none."""
    shown = ", ".join(names[:5]) + (", …" if len(names) > 5 else "")
    return [f"{label}: {len(names):,} ({shown})."] if names else []


def oddities(examples: Sequence[Example], kind: str) -> list[str]:
    """Notes on documents that are kept, though they may distort the scores."""
    sources = {example.id: normalise(example.source) for example in examples}
    copies = Counter(sources.values())
    leaking = [
        example.id
        for example in examples
        if any(f" {normalise(reference)}" in f" {sources[example.id]}" for reference in example.references)
    ]
    notes = [
        *counted(f"{kind} documents with an empty source, kept", [at for at in sources if not sources[at]]),
        *counted(f"{kind} documents whose source contains the reference, kept", leaking),
        *counted(
            f"{kind} documents that share their source with another, kept",
            [at for at, source in sources.items() if source and copies[source] > 1],
        ),
    ]
    if 2 * sum(len(example.source) < len(example.references[0]) for example in examples) > len(examples):
        notes.append(
            f"Most {kind.lower()} sources are shorter than their references. "
            "If the wrong columns were read, name them with --columns source=NAME,reference=NAME."
        )
    return notes
