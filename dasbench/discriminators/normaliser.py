"""Rewriting human summaries in the generator's typography, so that none is known by its spaces or capitals."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from dasbench.models.generator import Generator
from dasbench.models.prompting import Reader
from dasbench.records import Output

_STOP = re.compile(r"(?<=[^\s.])( ?)\.(?=\n|$| [^.])")
_SENTENCE_START = re.compile(r"(?:^|(?<=[.!?] )|(?<=\n))(?!I\b)[^\W\d_](?![A-Z.])\w*")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w+")
_INNER_WORD = re.compile(r"(?<=\w )[^\W\d_]{4,}")
_WORD = re.compile(r"(?!I\b)\w+")
_CLOSED = re.compile(r"""[.!?…。！？]["'”’)]*$""")
ABBREVIATIONS = "Mrs?|Ms|Dr|St|Jr|Sr|Lt|Gen|Sen|Rep|Gov|Col|Sgt|No|vs"
"""A pattern of the words whose full stop ends no sentence."""
_INITIAL = re.compile(rf"\b(?:\w|{ABBREVIATIONS})$")
USUALLY = 0.8


def _abbreviates(text: str, stop: int) -> bool:
    return text[stop : stop + 1] == "." and bool(_INITIAL.search(text, max(stop - 4, 0), stop))


def _share(cases: Iterable[bool]) -> float:
    seen = list(cases)
    return sum(seen) / len(seen) if seen else 0.0


def _capitalised(texts: Iterable[str]) -> float:
    return _share(word.istitle() for text in texts for word in _INNER_WORD.findall(text))


@dataclass(frozen=True)
class Normaliser:
    """Rewrites a text in the typography of a generator's own summaries."""

    newlines: bool
    spaced_stops: bool
    closes: bool
    capitals: bool
    leading_space: bool
    end: int
    undoes_title_case: bool = False
    """Whether the humans capitalise most words and the generator few. Such words split into more of its tokens."""

    @classmethod
    def of(cls, generator: Generator, outputs: Sequence[Output], references: Iterable[str]) -> Self:
        texts = [output.text for output in outputs]
        ended = [output for output in outputs if output.ended == "end" and output.text]
        ends = [output.tokens[-1] for output in ended] or generator.format.ends[:1]
        decode = generator.tokenizer.decode
        return cls(
            newlines=_share("\n" in text for text in texts) > 1 - USUALLY,
            spaced_stops=_share(bool(stop[1]) for text in texts for stop in _STOP.finditer(text)) > 0.5,
            closes=_share(bool(_CLOSED.search(output.text)) for output in ended) > USUALLY,
            capitals=_share(start[0][0].isupper() for text in texts for start in _SENTENCE_START.finditer(text)) > 0.5,
            leading_space=_share(decode(list(o.tokens), skip_special_tokens=True)[:1] == " " for o in outputs) > 0.5,
            end=max(ends, key=ends.count),
            undoes_title_case=_capitalised(references) > 0.5 > 2 * _capitalised(texts),
        )

    def rewrite(self, text: str, source: str) -> str:
        lines = [" ".join(line.split()) for line in text.split("\n") if line.strip()]
        if self.closes:
            lines = [line if _CLOSED.search(line) else f"{line}." for line in lines]
        text = ("\n" if self.newlines else " ").join(lines)
        text = text.translate(str.maketrans("‘’“”", "''\"\""))

        def stop(found: re.Match[str]) -> str:
            abbreviation = not found[1] and _abbreviates(found.string, found.start())
            return " ." if self.spaced_stops and not abbreviation else "."

        def recase(found: re.Match[str]) -> str:
            word = found[0]
            if word in names or _abbreviates(found.string, found.start() - 2):
                return word
            return (word[0].upper() if self.capitals else word[0].lower()) + word[1:]

        def lower(found: re.Match[str]) -> str:
            return found[0].lower() if found[0].istitle() and found[0] not in names else found[0]

        names = set(_NAME.findall(source))
        text = _WORD.sub(lower, text) if self.undoes_title_case else text
        return _SENTENCE_START.sub(recase, _STOP.sub(stop, text))

    def tokens(self, generator: Generator, reader: Reader, text: str, source: str, max_tokens: int) -> tuple[int, ...]:
        """`text` as the generator would have written it, end token included, cut at `max_tokens`."""
        tokenizer = generator.tokenizer
        text = " " * self.leading_space + reader.plain(self.rewrite(text, source))
        body = tokenizer.encode(text, add_special_tokens=False, verbose=False)
        first = [] if generator.format.forced_first is None else [generator.format.forced_first]
        return (*first, *(token for token in body if token != tokenizer.unk_token_id), self.end)[:max_tokens]
