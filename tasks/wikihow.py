"""WikiHow (Koupaee and Wang 2018)."""

import re
from pathlib import Path

from dasbench import DasbenchError, Task

# wikihowAll.csv joins an article's steps with commas.
_JOINING_COMMA = re.compile(r"(?<=[.!?]),+(?=\n)|(?<=\n),+(?=\s|$)")


class WikiHow(Task):
    """How-to articles, summarised by the headlines of their steps. Needs --data."""

    files = "wikihowAll.csv"
    source_column = "text"
    reference_column = "headline"
    skip_incomplete = True
    instruction = "Summarise the how-to article above as its main steps, one short sentence each."

    def data(self) -> Path:
        raise DasbenchError(
            "WikiHow is a manual download, linked from github.com/mahnazkoupaee/WikiHow-Dataset. Pass --data "
            "with wikihowAll.csv, or with a folder of train, validation and test files."
        )

    def clean_source(self, text: str) -> str:
        return _JOINING_COMMA.sub("", text).strip()

    def clean_reference(self, text: str) -> str:
        return self.clean_source(text)
