"""Where one sentence ends and the next begins."""

import re

_ESCAPED_BREAK = re.compile(r"""([.!?]["'”’)]* ?)(?:\\n)+""")


def restore_line_breaks(text: str) -> str:
    """Turn Pegasus's `<n>`, and a written-out backslash-n that follows a sentence's end, into newlines."""
    text = text.replace("<n>", "\n")
    return _ESCAPED_BREAK.sub("\\1\n", text) if "\\n" in text else text


def split_sentences(text: str) -> list[str]:
    """The sentences of `text`: its lines if it has several, and otherwise what the splitter finds."""
    text = text.strip()
    if "\n" in text:
        parts = text.split("\n")
    else:
        import sentencex

        # Plain spaces only: sentencex can crash on a space of several bytes, such as the no-break one.
        parts = sentencex.segment("en", " ".join(text.split()))
    return list(filter(None, map(str.strip, parts)))
