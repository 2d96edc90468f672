"""Our discriminator, and how it learns: small causal parts, which each judge one aspect of a prefix."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from dasbench.discriminators import traits as column
from dasbench.discriminators.edits import cost_table
from dasbench.discriminators.head_parts import Content, Sightings, Tally, normalised
from dasbench.discriminators.head_scorer import HeadScorer
from dasbench.discriminators.length import Ending, Room
from dasbench.discriminators.lessons import Course, Lesson
from dasbench.discriminators.traits import trace
from dasbench.discriminators.verbs import Verbs
from dasbench.discriminators.words import Spelling, token_pieces
from dasbench.models.generator import Generator
from dasbench.models.passes import Tokens
from dasbench.search.scorer import CandidateScorer

WEIGHTS = {
    "content": 5.0,
    "length": 6.0,
    "repetition": 2.5,
    "loops": 2.0,
    "novelty": 2.6,
    "support": 0.5,
    "fluency": 0.5,
}
WIDE, WIDE_SUPPORT = 1024, 0.2
"""A generator of this width or more paraphrases well by itself, and needs less restraint."""


class Head(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.config = dict(config)
        self.spelling = Spelling(config["vocabulary"])
        self.content, self.verbs = Content(config["width"]), Verbs(config["vocabulary"])
        self.room, self.length = Room(config["vocabulary"]), Ending()
        self.repetition, self.loops = (Tally([column.REPEATED[order]], sign=-1) for order in (0, 2))
        self.novelty = Tally(column.NOVEL[::2], sign=1)

    @classmethod
    def untrained(cls, generator: Generator) -> Self:
        network = generator.network
        weights = WEIGHTS | {"support": WIDE_SUPPORT} if network.width >= WIDE else WEIGHTS
        sizes = {"vocabulary": network.vocabulary_size, "width": network.width}
        return cls({**sizes, "weights": weights, "edits": cost_table()})

    def learn(self, generator: Generator, course: Course, progress: Path) -> list[Sequence[Tensor]]:
        """Learn one round. Returns the logits of each held-out document's human and generated summary."""
        if course.round == 0:
            self._learn_first(generator, course)
        else:
            self._retrain(course)
        traced = self._trace(course.held_out, [lesson.texts for lesson in course.held_out])
        return [[self.repetition(rows) + self.loops(rows) + self.novelty(rows) for rows in its] for its in traced]

    def _trace(self, lessons: Sequence[Lesson], texts: Sequence[Sequence[Tokens]]) -> list[list[Tensor]]:
        return trace(self.spelling, [lesson.source.uncut for lesson in lessons], texts)

    def _sightings(self, lessons: Sequence[Lesson]) -> Sightings:
        texts = [[lesson.texts[1], *lesson.others] for lesson in lessons]
        against_human = trace(self.spelling, [lesson.human for lesson in lessons], texts)
        rows, matches = (
            torch.cat([text for its in traced for text in its])
            for traced in (self._trace(lessons, texts), against_human)
        )
        # A word's second use is the human's only if the human uses it twice, and so on.
        repeats = matches[:, column.LAST_REPEATED[0]]
        uses = 1 + (repeats > 0).float() + (repeats == 1)
        is_human = (matches[:, column.LOG_COUNT_IN_SOURCE].expm1().round() >= uses).float()
        flat = [(token, place == 0) for its in texts for place, text in enumerate(its) for token in text]
        tokens, generated = torch.tensor(flat, device=rows.device).unbind(1)
        words = self.spelling.has_letters[tokens]
        return Sightings(tokens[words], rows[words], generated[words].float(), is_human[words])

    def _sides(self, course: Course) -> tuple[list[Tensor], list[Tensor], float]:
        """The traits of each human and each generated summary, and a ridge that grows as the latter get fewer."""
        human = [rows for (rows,) in self._trace(course.train, [[one.human] for one in course.train])]
        generated = [rows for (rows,) in self._trace(course.decoded, [one.texts[1:] for one in course.decoded])]
        return human, generated, 0.1 / len(generated)

    def _learn_first(self, generator: Generator, course: Course) -> None:
        pieces, vectors = token_pieces(generator.tokenizer, self.config["vocabulary"]), _token_vectors(generator)
        self.spelling.learn(pieces)
        sources = [self.spelling.followed(one.source.uncut) for one in course.train]
        self.verbs.learn(self.spelling, pieces, vectors, sources, [one.human for one in course.train])
        self.content.learn(vectors, self._sightings(course.train), self._sightings(course.held_out))

        human, generated, noise = self._sides(course)
        for part in (self.repetition, self.loops, self.novelty):
            part.learn(torch.cat(human), torch.cat(generated), noise)

        self.room.learn(vectors, sources, _ends(human)[:, column.WORDS])
        rooms = torch.stack([self.room(tokens) for tokens in sources])
        wanted, reached = (_ends(side)[:, column.WORDS] / rooms for side in (human, generated))
        # The search will be offered an ending after each sentence, and at the start: those are the negatives.
        stops = torch.cat(
            [
                rows[self.spelling.is_stop[list(lesson.texts[1])], column.WORDS] / room
                for rows, lesson, room in zip(generated, course.train, rooms, strict=True)
            ]
        )
        stubs = torch.stack([rows[0, column.WORDS] for rows in generated[::4]])
        self.length.learn(wanted, reached, torch.cat([stops if len(stops) else reached, stubs]), 8 * noise)

    def _retrain(self, course: Course) -> None:
        """Novelty stays as it is: pressed further, it is bought with false statements."""
        human, generated, noise = self._sides(course)
        wanted, reached = _ends(human), _ends(generated)
        # The round's own sources may ask for longer or shorter summaries than all do.
        rooms = [
            torch.stack([self.room(self.spelling.followed(one.source.uncut)) for one in part]).mean()
            for part in (course.train, course.decoded)
        ]
        self.length.retrain(wanted[:, column.WORDS].mean() / rooms[0], reached[:, column.WORDS].mean() / rooms[1])
        self.repetition.retrain(wanted, reached, 0.002 + 4 * noise)
        # Outputs that have lost their loops would teach that loops are human.
        self.loops.retrain(wanted, reached, 0.002 + 4 * noise, least=0)

    def scorer(self, generator: Generator, without: Collection[str] = ()) -> CandidateScorer:
        weights = {part: weight for part, weight in self.config["weights"].items() if part not in without}
        return HeadScorer(self.eval(), _token_vectors(generator), weights)


def _ends(texts: Sequence[Tensor]) -> Tensor:
    return torch.stack([rows[-1] for rows in texts])


@torch.no_grad()
def _token_vectors(generator: Generator) -> Tensor:
    tokens = torch.arange(generator.network.vocabulary_size, device=generator.device)
    return normalised(generator.network.decoder.embedding.tokens(tokens))
