"""CNN/DailyMail's original `.story` files."""

from pathlib import Path

from dasbench.data.streams import read_text

_SENTENCE_ENDS = (".", "!", "?", "'", "`", '"', "’", "”", ")")


def read_story(path: Path, encoding: str | None) -> tuple[str, str]:
    """The article and its highlights, joined and closed with ` .` as in version 3.0.0 of the data set."""
    article: list[str] = []
    highlights: list[str] = []
    part = article
    for line in map(str.strip, read_text(path, encoding).split("\n")):
        if line == "@highlight":
            part = highlights
        elif line:
            part.append(line if line.endswith(_SENTENCE_ENDS) else f"{line} .")
    return " ".join(article), "\n".join(highlights)
