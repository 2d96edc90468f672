"""The task contract: where a data set lies, and how its rows become examples."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from dasbench.errors import DasbenchError
from dasbench.plugins.registry import Registry
from dasbench.plugins.settings import Plugin, setting
from dasbench.records import Example


class Task(Plugin):
    """A data set. The core reads, splits and samples it; a task only says what is particular to it."""

    default_model: ClassVar[str] = "facebook/bart-large-cnn"
    instruction: ClassVar[str] = "Summarise the text above in a few sentences."
    """What a chat model is asked to do with a source."""
    caveat: ClassVar[str | None] = None
    """Printed under every table of this task's results."""
    files: ClassVar[str | None] = None
    """A glob for the data files inside the data set's own download."""
    source_column: ClassVar[str] = "source"
    reference_column: ClassVar[str] = "reference"
    """The data set's own column names. A file that lacks one is read by the usual names."""
    skip_incomplete: ClassVar[bool] = False
    """Leave out, and count, the rows that lack a source or a reference."""
    published_sizes: ClassVar[tuple[int, ...]] = ()
    """The official sizes of train, validation and test. A run on a copy of another size says so."""
    drawn_sizes: ClassVar[tuple[int, ...]] = ()
    """For a huge corpus with no splits: how many documents to draw for train, validation and test."""

    def data(self) -> Path | Mapping[str, Sequence[Example]]:
        """The data when `--data` is not given: a file, a folder, or the examples of each split."""
        raise DasbenchError(
            "This task has no data of its own. Pass --data with one file, "
            "or with a folder of train, validation and test files."
        )

    def clean_source(self, text: str) -> str:
        """Remove the data set's own markup from a source read from a file."""
        return text

    def clean_reference(self, text: str) -> str:
        """Remove the data set's own markup from a reference read from a file."""
        return text


class HubTask(Task):
    """A task whose `files` come from a Hugging Face data set repository, unless `--data` is given."""

    repo: ClassVar[str]

    revision: str = setting("main", "The branch, tag or commit of the data set on the Hub.")


TASKS = Registry("task", Task)
