"""Our discriminator: small causal parts over what the generator has computed already.

D is the product of the parts' probabilities, each to the power of its weight.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from dasbench.discriminators import traits as column
from dasbench.discriminators.fitting import Fit, Schedule
from dasbench.discriminators.head_parts import Content, Ending, Tally, Wording, normalised
from dasbench.discriminators.lessons import Course, Lesson
from dasbench.discriminators.support import Alignment
from dasbench.discriminators.traits import of_source, trace, traits
from dasbench.discriminators.words import ORDERS, SOURCE_TOKENS, SourceWords, Spelling, Words, token_pieces
from dasbench.models.generator import Generator
from dasbench.models.lanes import Shape
from dasbench.models.passes import Tokens
from dasbench.models.prompting import Source
from dasbench.progress import track
from dasbench.search.scorer import Candidates, CandidateScorer, pick

WEIGHTS = {
    "wording": 0.3,
    "content": 5.0,
    "length": 6.0,
    "repetition": 2.5,
    "loops": 2.0,
    "novelty": 1.7,
    "support": 0.5,
}
REPETITION_STEP = 1.75  # As with endings, the search follows one fit only a part of the way.
SCHEDULE = Schedule(learning_rate=2e-3, documents_per_batch=16, epochs=6, weight_decay=0.1)


@dataclass(frozen=True)
class Reading:
    """One document's texts, with the generator's states and the traits of all their tokens, end to end."""

    texts: Sequence[Tokens]
    states: Tensor
    traits: Tensor


class Head(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.config = dict(config)
        self.spelling = Spelling(config["vocabulary"])
        self.wording, self.content, self.length = Wording(config["width"]), Content(config["width"]), Ending()
        self.repetition, self.loops = (Tally([column.REPEATED[order]], sign=-1) for order in (0, 2))
        self.novelty = Tally(column.NOVEL[::2], sign=1)

    @classmethod
    def untrained(cls, generator: Generator) -> Self:
        network = generator.network
        head = cls({"vocabulary": network.vocabulary_size, "width": network.width, "weights": WEIGHTS})
        head.spelling.learn(token_pieces(generator.tokenizer, network.vocabulary_size))
        return head

    def learn(self, generator: Generator, course: Course, progress: Path) -> list[Sequence[Tensor]]:
        """Learn one round. Returns the logits of each held-out document's human and generated summary."""
        vectors = _token_vectors(generator)
        if course.round == 0:
            self._learn_content(generator, course.decoded, vectors)
        self._learn_counts(generator, course)

        def logits(readings: Sequence[Reading]) -> list[Tensor]:
            texts = [text for reading in readings for text in reading.texts]
            tokens = torch.tensor([token for text in texts for token in text], device=vectors.device)
            states = torch.cat([reading.states for reading in readings]).to(vectors.device)
            rows = torch.cat([reading.traits for reading in readings])
            return self.wording.forward(states, vectors[tokens], rows, [len(text) for text in texts])

        readings = self.read(generator, [*course.decoded, *course.held_out])
        train, held_out = readings[: len(course.decoded)], readings[len(course.decoded) :]
        fit = Fit(self.wording, logits, SCHEDULE)
        fit.run(train, held_out, course.seed, progress)
        verdicts: list[Sequence[Tensor]] = []
        for one in held_out:
            total = sum((part(one.traits) for part in (self.loops, self.novelty)), torch.cat(fit.judge([one])))
            verdicts.append(total.split([len(text) for text in one.texts]))
        return verdicts

    def read(self, generator: Generator, lessons: Sequence[Lesson]) -> list[Reading]:
        texts = [lesson.texts for lesson in lessons]
        traced = self._trace(generator, lessons, texts)
        states = generator.states([lesson.source for lesson in lessons], texts)
        return [
            Reading(its_texts, torch.cat(its_states).to("cpu", torch.bfloat16), torch.cat(its_traits))
            for its_states, its_texts, its_traits in zip(
                track(states, "Reading summaries", len(lessons)), texts, traced, strict=True
            )
        ]

    def _trace(
        self, generator: Generator, lessons: Sequence[Lesson], texts: Sequence[Sequence[Tokens]]
    ) -> list[list[Tensor]]:
        return trace(self.spelling, generator.format.ends, [lesson.source.uncut for lesson in lessons], texts)

    def _learn_content(self, generator: Generator, lessons: Sequence[Lesson], vectors: Tensor) -> None:
        texts = [[lesson.texts[1], *lesson.others] for lesson in lessons]
        against_human = trace(self.spelling, generator.format.ends, [lesson.human for lesson in lessons], texts)
        rows, matches = (
            torch.cat([text for its in traced for text in its])
            for traced in (self._trace(generator, lessons, texts), against_human)
        )
        # A word's second use is the human's only if the human uses it twice, and so on.
        repeats = matches[:, column.LAST_REPEATED[0]]
        uses = 1 + (repeats > 0).float() + (repeats == 1)
        is_human = (matches[:, column.LOG_COUNT_IN_SOURCE].expm1().round() >= uses).float()
        flat = [(token, place == 0) for its in texts for place, text in enumerate(its) for token in text]
        tokens, generated = torch.tensor(flat, device=rows.device).unbind(1)
        words = self.spelling.has_letters[tokens]
        self.content.learn(vectors, tokens[words], rows[words], generated[words].float(), is_human[words])

    def _learn_counts(self, generator: Generator, course: Course) -> None:
        human = [rows for (rows,) in self._trace(generator, course.train, [[one.human] for one in course.train])]
        texts = [lesson.texts[1:] for lesson in course.decoded]
        generated = [rows for (rows,) in self._trace(generator, course.decoded, texts)]
        human_ends, ends = (torch.stack([rows[-1] for rows in side]) for side in (human, generated))
        prefixes = torch.cat(human), torch.cat(generated)
        noise = 0.1 / len(generated)  # The fewer the documents, the more a fit is drawn toward no effect.
        if course.round == 0:
            # The search will be offered an ending after each sentence, and at the start: those are the negatives.
            tokens = torch.tensor([token for (text,) in texts for token in text], device=ends.device)
            stops = prefixes[1][self.spelling.is_stop[tokens]]
            stubs = torch.stack([rows[0] for rows in generated[::4]])
            self.length.learn(human_ends, torch.cat([stops if len(stops) else ends, stubs]), 8 * noise)
            self.repetition.learn(*prefixes, noise)
            # These are learnt once. Pressed further, novelty is bought with false statements; and outputs that
            # have lost their loops would teach that loops are human.
            self.loops.learn(*prefixes, noise)
            self.novelty.learn(*prefixes, noise)
        else:
            self.length.learn(human_ends, ends, 0.01 + 8 * noise, only_mean=True)
            self.repetition.learn(*prefixes, 0.001 + noise, REPETITION_STEP)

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
        vectors = _token_vectors(generator)
        self.wording_tokens, self.content_tokens = head.wording.token(vectors), head.content.token(vectors)

    def allocate(self, shape: Shape, candidates: int) -> None:
        size = (shape.lanes, shape.beams)
        self.words = Words.none(size, shape.max_tokens, self.device)
        self.source = SourceWords.of(self.head.spelling, [[0]] * shape.lanes, ORDERS * SOURCE_TOKENS + 1)
        # The GRU's state; then the content logit, and the last word's part in it.
        self.memory = torch.zeros(*size, Wording.SIZE + 2, device=self.device)
        self.alignment = Alignment(self.head.spelling, *size, min(shape.source_tokens, SOURCE_TOKENS))

    def start(self, lanes: Sequence[int], sources: Sequence[Source]) -> None:
        index, spelling = torch.tensor(lanes, device=self.device), self.head.spelling
        self.words.clear(index)
        self.memory[index] = 0
        for lane, source in zip(lanes, sources, strict=True):
            words = SourceWords.of(spelling, [source.uncut], self.source.keys.shape[1])
            self.source.put(lane, words)
            seen = index.new_tensor(source.uncut[: min(len(source.tokens), SOURCE_TOKENS)])
            worth = self.head.content.worth(self.content_tokens[seen], of_source(spelling, seen, words))
            self.alignment.start(lane, seen, worth * ("content" in self.weights))

    def score(self, candidates: Candidates) -> Tensor:
        head, tokens = self.head, candidates.tokens
        before = self.words.pick(candidates.parents)
        self.tried = before.after(tokens, head.spelling, self.source, candidates.prefixes.shape[2])
        rows = traits(self.tried, candidates.ends, self.source)
        hidden, total, last = candidates.of_parents(self.memory).split([Wording.SIZE, 1, 1], 2)

        states = candidates.of_parents(head.wording.state(normalised(candidates.states)))
        hidden = head.wording.step(hidden, states + self.wording_tokens[tokens], rows)

        # A word counts as it stands: a piece that lengthens it replaces its worth.
        worth = head.content.worth(self.content_tokens[tokens], rows) * head.spelling.has_letters[tokens]
        starts = self.tried.count != before.count
        last = last * ~starts[..., None]
        worth = torch.where(head.spelling.blank[tokens, None], last, worth[..., None])
        total = total - last + worth
        self.tried_memory = torch.cat([hidden, total, worth], 2)

        log_d = {
            "wording": logsigmoid(head.wording.out(hidden)[..., 0]),
            "content": logsigmoid(total[..., 0]),
            "length": logsigmoid(head.length(rows)) * candidates.ends,
            "repetition": logsigmoid(head.repetition(rows)),
            "loops": logsigmoid(head.loops(rows)),
            "novelty": logsigmoid(head.novelty(rows)),
            "support": -self.alignment.cost(candidates, self.tried.keys[..., 0], starts),
        }
        return sum(
            (weight * log_d[part] for part, weight in self.weights.items()),
            torch.zeros_like(candidates.s_gen),
        )

    def keep(self, chosen: Tensor) -> None:
        self.words, self.memory = self.tried.pick(chosen), pick(self.tried_memory, chosen)
        self.alignment.keep(chosen)
