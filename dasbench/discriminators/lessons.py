"""What a discriminator learns from: each document's human summary, beside texts that are not."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from dasbench.discriminators.house_style import HouseStyle
from dasbench.models.generator import Generator
from dasbench.models.passes import Tokens
from dasbench.models.prompting import Reader, Source
from dasbench.records import Example, Output

EXCERPTS = 3
EXCERPT_WORDS = 30


@dataclass(frozen=True)
class Lesson:
    source: Source
    human: Tokens
    generated: Tokens | None
    """None for a document that this round did not decode."""
    others: tuple[Tokens, ...]
    """Another document's human summary, then excerpts of this source, for a discriminator that asks for them."""

    @property
    def texts(self) -> list[Tokens]:
        assert self.generated is not None
        return [self.human, self.generated]


@dataclass(frozen=True)
class Course:
    """One round's lessons, and how to learn them."""

    train: Sequence[Lesson]
    held_out: Sequence[Lesson]
    round: int
    seed: int

    @property
    def decoded(self) -> list[Lesson]:
        return [lesson for lesson in self.train if lesson.generated is not None]


def make_lessons(
    generator: Generator,
    reader: Reader,
    style: HouseStyle,
    examples: Sequence[Example],
    outputs: Sequence[Output],
    max_tokens: int,
    rng: random.Random,
    with_others: bool,
) -> list[Lesson]:
    def tokens(text: str, example: Example) -> Tokens:
        return style.tokens(generator, reader, text, example.source, max_tokens)

    def excerpt(words: Sequence[str]) -> str:
        first = rng.randrange(max(1, len(words) - EXCERPT_WORDS // 2))
        return " ".join(words[first : first + EXCERPT_WORDS])

    generated = {output.id: output.tokens or (style.end,) for output in outputs}
    humans = [tokens(rng.choice(example.references), example) for example in examples]
    lessons = []
    for place, example in enumerate(examples):
        others: tuple[Tokens, ...] = ()
        if with_others:
            words = example.source.split()
            others = (humans[place - 1], *(tokens(excerpt(words), example) for _ in range(EXCERPTS)))
        lessons.append(Lesson(reader.read(example.document), humans[place], generated.get(example.id), others))
    return lessons
