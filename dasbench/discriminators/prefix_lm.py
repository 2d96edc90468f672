"""The paper's discriminator: a BERT-style encoder with UniLM's masks and one logit a position.

The source attends to itself; a summary attends to the source and to its own past. So the source is
encoded once, one pass trains every prefix, and a candidate costs one token.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from torch import Tensor, nn

from dasbench.discriminators.fitting import Fit, Schedule
from dasbench.discriminators.lessons import Course
from dasbench.discriminators.words import token_pieces
from dasbench.errors import DasbenchError
from dasbench.models import kernels, passes
from dasbench.models.families import BERT_FAMILIES, bert_stack
from dasbench.models.generator import Generator
from dasbench.models.lanes import Lanes, Shape
from dasbench.models.loading import load_pretrained
from dasbench.models.locating import Checkpoint
from dasbench.models.passes import Tokens
from dasbench.models.prompting import Source
from dasbench.search.scorer import Candidates, CandidateScorer

LEAST_SOURCE_TOKENS = 16
SCHEDULE = Schedule(learning_rate=1e-4, documents_per_batch=8, epochs=5, weight_decay=0.01)


@dataclass(frozen=True)
class Reading:
    """One document, ready for training."""

    source: Tokens
    texts: Sequence[Tokens]


def check_encoder(encoder: Checkpoint, max_tokens: int) -> None:
    config = encoder.config()
    if config.get("model_type") not in BERT_FAMILIES:
        raise DasbenchError(f"The encoder {encoder.name} must be of a type among: {', '.join(BERT_FAMILIES)}.")
    most = config["max_position_embeddings"] - LEAST_SOURCE_TOKENS
    if max_tokens > most:
        raise DasbenchError(
            f"max_tokens={max_tokens} leaves {encoder.name} no room for the source. Set at most {most}."
        )


class PrefixLm(nn.Module):
    """It reads the generator's tokens, and two of its own that open and close the source."""

    def __init__(self, model: Any, table: Tensor, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.config = dict(config)
        self.stack = bert_stack(model)
        self.stack.embedding.tokens = nn.Embedding.from_pretrained(table, freeze=True)
        self.judge = kernels.Linear(table.new_zeros(1, table.shape[1]), table.new_zeros(1))

    @classmethod
    def pretrained(cls, encoder: Checkpoint, generator: Generator, max_tokens: int, reads_source: bool) -> Self:
        model, tokenizer = load_pretrained(encoder, transformers.AutoModel, torch.float32, add_pooling_layer=False)
        table = _embed_generator_tokens(generator, model.embeddings.word_embeddings.weight.detach(), tokenizer)
        config = {
            "encoder": model.config.to_diff_dict(),
            "vocabulary": len(table),
            "max_tokens": max_tokens,
            "reads_source": reads_source,
        }
        return cls(model, table, config)

    @classmethod
    def blank(cls, config: Mapping[str, Any]) -> Self:
        model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**config["encoder"]))
        return cls(model, torch.zeros(config["vocabulary"], model.config.hidden_size), config)

    @property
    def source_limit(self) -> int:
        assert self.stack.embedding.positions is not None
        return len(self.stack.embedding.positions) - int(self.config["max_tokens"])

    def source_tokens(self, generator: Generator, source: Source) -> list[int]:
        """The document alone, cut so that the longest summary still fits."""
        text = source.document.source if self.config["reads_source"] else ""
        tokens = generator.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return [
            self.config["vocabulary"] - 2,
            *tokens[: self.source_limit - 2],
            self.config["vocabulary"] - 1,
        ]

    def learn(self, generator: Generator, course: Course, progress: Path) -> list[Sequence[Tensor]]:
        """Learn one round. Returns the logits of each held-out document's human and generated summary."""
        train, held_out = (
            [Reading(self.source_tokens(generator, one.source), one.texts) for one in part]
            for part in (course.decoded, course.held_out)
        )

        def logits(readings: Sequence[Reading]) -> list[Tensor]:
            with torch.autocast(generator.device.type, torch.bfloat16, kernels.has_bfloat16(generator.device)):
                groups = generator.groups([reading.source for reading in readings])
                return [text for group in groups for text in self.logits(readings[group])]

        fit = Fit(self, logits, SCHEDULE)
        fit.run(train, held_out, course.seed, progress)
        return [fit.judge([reading]) for reading in held_out]

    def logits(self, readings: Sequence[Reading]) -> list[Tensor]:
        """For each text of each document, the logit [tokens] that each prefix is human."""
        memory = passes.read_prefix(self.stack, [reading.source for reading in readings], causal=False)
        states = passes.read_summaries(self.stack, memory, [reading.texts for reading in readings])
        return [self.judge(text)[:, 0].float() for texts in states for text in texts]

    def scorer(self, generator: Generator, without: Collection[str] = ()) -> CandidateScorer:
        kernels.pack(self.to(generator.device, generator.network.decoder.dtype))
        return _Scorer(self, generator)


def _embed_generator_tokens(generator: Generator, vectors: Tensor, tokenizer: Any) -> Tensor:
    """Each of the generator's tokens as the mean of its word pieces; the same piece, if vocabularies agree."""
    pieces = token_pieces(generator.tokenizer, generator.network.vocabulary_size)
    known = tokenizer.get_vocab()
    bags = tokenizer(pieces, add_special_tokens=False)["input_ids"]
    for token, piece in enumerate(pieces):
        if token in generator.format.ends:
            bags[token] = [tokenizer.sep_token_id]
        elif (continuation := known.get(f"##{piece}", known.get(f"##{piece.lower()}"))) is not None:
            bags[token] = [continuation]
        elif not bags[token]:
            bags[token] = [tokenizer.pad_token_id]
    bags += [[tokenizer.cls_token_id], [tokenizer.sep_token_id]]
    sizes = torch.tensor([0, *map(len, bags)], device=vectors.device)
    flat = sizes.new_tensor([piece for bag in bags for piece in bag])
    return nn.functional.embedding_bag(flat, vectors, sizes.cumsum(0)[:-1], mode="mean")


class _Scorer(CandidateScorer):
    def __init__(self, model: PrefixLm, generator: Generator) -> None:
        self.model, self.generator = model, generator

    def allocate(self, shape: Shape, candidates: int) -> None:
        own = Shape(shape.lanes, shape.beams, shape.max_tokens, self.model.source_limit)
        self.lanes = Lanes(self.model.stack, own, candidates)

    def start(self, lanes: Sequence[int], sources: Sequence[Source]) -> None:
        for group in self.generator.groups([source.tokens for source in sources]):
            tokens = [self.model.source_tokens(self.generator, source) for source in sources[group]]
            self.lanes.start(lanes[group], passes.read_prefix(self.model.stack, tokens, causal=False))

    def score(self, candidates: Candidates) -> Tensor:
        states, rows = self.lanes.extend(candidates.parents, candidates.tokens, candidates.s_gen > -torch.inf)
        log_d = nn.functional.logsigmoid(self.model.judge(states)[:, 0].float())
        return torch.zeros_like(candidates.s_gen).put_(rows, log_d)

    def keep(self, chosen: Tensor) -> None:
        self.lanes.keep(chosen)

    def drop(self, lanes: Sequence[int]) -> None:
        self.lanes.drop(lanes)
