"""Our discriminator: small causal parts, which each judge one aspect of a prefix.

D is the product of the parts' probabilities, each to the power of its weight.
"""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from dasbench.discriminators import traits as column
from dasbench.discriminators.head_parts import Content, Ending, Sightings, Tally, normalised
from dasbench.discriminators.lessons import Course, Lesson
from dasbench.discriminators.support import Alignment
from dasbench.discriminators.traits import of_source, trace, traits
from dasbench.discriminators.verbs import Verbs
from dasbench.discriminators.words import ORDERS, SOURCE_TOKENS, Keyed, SourceWords, Spelling, Words, token_pieces
from dasbench.models.generator import Generator
from dasbench.models.lanes import Shape
from dasbench.models.passes import Tokens
from dasbench.models.prompting import Source
from dasbench.search.scorer import Candidates, CandidateScorer, pick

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
PROMISE = 2.6
EASY_NATS = 2.5
"""`fluency` counts only the surprise beyond this: an edit that the generator finds likely is seldom bad grammar."""
STALL = 10.0
"""For a blank or a mark that repeats the token before it. A hypothesis could otherwise dodge every part by idling."""


class Head(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.config = dict(config)
        self.spelling = Spelling(config["vocabulary"])
        self.content, self.verbs, self.length = Content(config["width"]), Verbs(config["vocabulary"]), Ending()
        self.repetition, self.loops = (Tally([column.REPEATED[order]], sign=-1) for order in (0, 2))
        self.novelty = Tally(column.NOVEL[::2], sign=1)

    @classmethod
    def untrained(cls, generator: Generator) -> Self:
        network = generator.network
        weights = WEIGHTS | {"support": WIDE_SUPPORT} if network.width >= WIDE else WEIGHTS
        return cls({"vocabulary": network.vocabulary_size, "width": network.width, "weights": weights})

    def learn(self, generator: Generator, course: Course, progress: Path) -> list[Sequence[Tensor]]:
        """Learn one round. Returns the logits of each held-out document's human and generated summary."""
        if course.round == 0:
            pieces, vectors = token_pieces(generator.tokenizer, self.config["vocabulary"]), _token_vectors(generator)
            self.spelling.learn(pieces)
            sources, humans = [one.source.uncut for one in course.train], [one.human for one in course.train]
            self.verbs.learn(self.spelling, pieces, vectors, sources, humans)
            self.content.learn(vectors, self._sightings(course.decoded), self._sightings(course.held_out))
        self._learn_counts(course)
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

    def _learn_counts(self, course: Course) -> None:
        human = [rows for (rows,) in self._trace(course.train, [[one.human] for one in course.train])]
        texts = [lesson.texts[1:] for lesson in course.decoded]
        generated = [rows for (rows,) in self._trace(course.decoded, texts)]
        human_ends, ends = (torch.stack([rows[-1] for rows in side]) for side in (human, generated))
        noise = 0.1 / len(generated)  # The fewer the documents, the more a fit is drawn toward no effect.
        if course.round == 0:
            # The search will be offered an ending after each sentence, and at the start: those are the negatives.
            prefixes = torch.cat(human), torch.cat(generated)
            tokens = torch.tensor([token for (text,) in texts for token in text], device=ends.device)
            stops = prefixes[1][self.spelling.is_stop[tokens]]
            stubs = torch.stack([rows[0] for rows in generated[::4]])
            self.length.learn(human_ends, ends, torch.cat([stops if len(stops) else ends, stubs]), 8 * noise)
            for part in (self.repetition, self.loops, self.novelty):
                part.learn(*prefixes, noise)
        else:
            # Novelty is learnt once: pressed further, it is bought with false statements.
            self.length.retrain(human_ends, ends)
            self.repetition.retrain(human_ends, ends, 0.002 + 4 * noise)
            # Outputs that have lost their loops would teach that loops are human.
            self.loops.retrain(human_ends, ends, 0.002 + 4 * noise, least=0)

    def scorer(self, generator: Generator, without: Collection[str] = ()) -> CandidateScorer:
        weights = {part: weight for part, weight in self.config["weights"].items() if part not in without}
        return _Scorer(self.eval(), generator, weights)


@torch.no_grad()
def _token_vectors(generator: Generator) -> Tensor:
    tokens = torch.arange(generator.network.vocabulary_size, device=generator.device)
    return normalised(generator.network.decoder.embedding.tokens(tokens))


class _Scorer(CandidateScorer):
    @torch.no_grad()
    def __init__(self, head: Head, generator: Generator, weights: Mapping[str, float]) -> None:
        self.head, self.weights, self.device = head, weights, generator.device
        # `content` acts through the alignment too, whatever weight that has.
        self.promise = PROMISE * weights.get("content", 0) / weights.get("support", 1)
        self.content_tokens = head.content.token(_token_vectors(generator))

    def allocate(self, shape: Shape, candidates: int) -> None:
        size, head = (shape.lanes, shape.beams), self.head
        self.words = Words.none(size, shape.max_tokens, self.device)
        self.source = SourceWords.of([Keyed.of(head.spelling, [0])] * shape.lanes, ORDERS * SOURCE_TOKENS + 1)
        # The content logit and the last word's part in it; S_gen; the surprise so far; the last token plus 1.
        self.memory = torch.zeros(*size, 5, device=self.device)
        self.alignment = Alignment(head.spelling, head.verbs, *size, min(shape.source_tokens, SOURCE_TOKENS))

    def start(self, lanes: Sequence[int], sources: Sequence[Source]) -> None:
        index = torch.tensor(lanes, device=self.device)
        self.words.clear(index)
        self.memory[index] = 0
        for lane, source in zip(lanes, sources, strict=True):
            keyed = Keyed.of(self.head.spelling, source.uncut)
            words = SourceWords.of([keyed], self.source.keys.shape[1])
            self.source.put(lane, words)
            seen, keys = keyed.tokens[: len(source.tokens)], keyed.keys[: len(source.tokens), 0]
            worth = self.head.content.worth(self.content_tokens[seen], of_source(keys, words))
            self.alignment.start(lane, seen, keys, self.promise * worth)

    def score(self, candidates: Candidates) -> Tensor:
        head, tokens = self.head, candidates.tokens
        before = self.words.pick(candidates.parents)
        self.tried = before.after(tokens, head.spelling, self.source, candidates.prefixes.shape[2])
        rows = traits(self.tried, self.source)
        total, last, s_gen_before, surprise, previous = candidates.of_parents(self.memory).unbind(2)

        # A word counts as it stands: a piece that lengthens it replaces its worth.
        worth = head.content.worth(self.content_tokens[tokens], rows) * head.spelling.has_letters[tokens]
        starts = self.tried.count != before.count
        last = last * ~starts
        worth = torch.where(head.spelling.blank[tokens], last, worth)
        total = total - last + worth

        # Which sentence comes next, and whether any does, is a choice of content and of length: it is free here.
        s_gen = candidates.s_gen.nan_to_num(neginf=0)
        counted = self.alignment.in_sentence(candidates) & ~candidates.ends
        surprise = surprise + (s_gen_before - s_gen - EASY_NATS).clamp_(min=0) * counted
        surprise += STALL * (~head.spelling.has_letters[tokens] & (tokens + 1 == previous))
        self.tried_memory = torch.stack([total, worth, s_gen, surprise, tokens + 1.0], 2)

        log_d = {
            "content": logsigmoid(total),
            "length": logsigmoid(head.length(rows)) * candidates.ends,
            "repetition": logsigmoid(head.repetition(rows)),
            "loops": logsigmoid(head.loops(rows)),
            "novelty": logsigmoid(head.novelty(rows)),
            "support": -self.alignment.cost(candidates, self.tried.keys[..., 0], starts),
            "fluency": -surprise,
        }
        return sum(
            (weight * log_d[part] for part, weight in self.weights.items()),
            torch.zeros_like(candidates.s_gen),
        )

    def keep(self, chosen: Tensor) -> None:
        self.words, self.memory = self.tried.pick(chosen), pick(self.tried_memory, chosen)
        self.alignment.keep(chosen)
