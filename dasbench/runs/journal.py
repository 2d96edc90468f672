"""A file of outputs, one a line, that grows as documents finish and survives a kill at any moment."""

import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from dasbench.errors import DasbenchError
from dasbench.progress import log, track
from dasbench.records import Document, Example, Output
from dasbench.runs.engine import Timed
from dasbench.storage import write_atomically

SECONDS_BETWEEN_SYNCS = 5


class Journal:
    """`texts` says whether lines carry the source and the references. The caller holds the lock."""

    def __init__(self, path: Path, examples: Sequence[Example], texts: bool) -> None:
        self.path, self.texts = path, texts
        self.examples = {example.id: example for example in examples}
        self.done: dict[str, Timed] = {}
        if path.exists() and not self._read():
            log.warning(f"{path} has a torn or damaged line; that document is decoded again.")
            self._rewrite()

    @property
    def complete(self) -> bool:
        return len(self.done) == len(self.examples)

    @property
    def seconds(self) -> float:
        return sum(timed.seconds for timed in self.done.values())

    def outputs(self) -> list[Output]:
        return [self.done[id].output for id in self.examples]

    def fill(self, decode: Callable[[list[Document]], Iterable[Timed]], label: str) -> None:
        """Decode the documents that have no line yet, then put the lines in the examples' order."""
        missing = [example.document for id, example in self.examples.items() if id not in self.done]
        if not missing:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        synced = time.monotonic()
        with self.path.open("ab") as file:
            for timed in track(decode(missing), label, len(missing)):
                output = timed.output
                if not isinstance(output, Output) or not isinstance(output.text, str):
                    raise DasbenchError(f"{label}: a decoder must yield dasbench.Output(id, text).")
                if output.id in self.done or output.id not in self.examples:
                    raise DasbenchError(f"{label}: the decoder gave an unknown or repeated id, {output.id!r}.")
                file.write(self._line(timed))
                file.flush()
                self.done[output.id] = timed
                if time.monotonic() - synced > SECONDS_BETWEEN_SYNCS:
                    os.fsync(file.fileno())
                    synced = time.monotonic()
        if skipped := [id for id in self.examples if id not in self.done]:
            raise DasbenchError(
                f"{label}: the decoder gave no output for {len(skipped)} documents, such as {skipped[0]}."
            )
        self._rewrite()

    def _rewrite(self) -> None:
        write_atomically(self.path, b"".join(self._line(self.done[id]) for id in self.examples if id in self.done))

    def _line(self, timed: Timed) -> bytes:
        output = timed.output
        row: dict[str, Any] = {"id": output.id}
        if self.texts:
            example = self.examples[output.id]
            references = example.references
            row |= {
                "source": example.source,
                "reference": references[0] if len(references) == 1 else references,
            }
        row |= {
            "output": output.text,
            "ended": output.ended,
            "source_cut": output.source_cut,
            "seconds": round(timed.seconds, 6),
            "tokens": output.tokens,
        }
        return (json.dumps(row) + "\n").encode()

    def _read(self) -> bool:
        """Take in every sound line, and say whether all were."""
        sound = True
        with self.path.open("rb") as file:
            for line in file:
                try:
                    row = json.loads(line)
                    output = Output(row["id"], row["output"], row["ended"], tuple(row["tokens"]), row["source_cut"])
                    if line.endswith(b"\n") and output.id in self.examples and output.id not in self.done:
                        self.done[output.id] = Timed(output, float(row["seconds"]))
                        continue
                except (ValueError, LookupError, TypeError):
                    pass
                sound = False
        return sound
