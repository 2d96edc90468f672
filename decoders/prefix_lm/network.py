"""A BERT-style encoder with UniLM's mask and one logit a position.

The source attends to itself; a summary attends to the source and to its own past. So one pass trains every prefix.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, Self

import torch
import transformers
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from dasbench import CandidateScorer, Generator, Source, Tokens, TrainingExample, Weights, discriminators, locate

from .version_1 import migrated


class PrefixLmNetwork(nn.Module):
    """It reads the generator's tokens, and two of its own that open and close the source."""

    def __init__(self, encoder: Any, table: Tensor, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.config, self.encoder = dict(config), encoder
        encoder.set_input_embeddings(nn.Embedding.from_pretrained(table, freeze=False))
        for layer in encoder.encoder.layer:
            layer.attention.self.dropout.p = 0.0  # Its masks take a third of a CPU's time. The states' dropout stays.
        self.classifier = nn.Linear(table.shape[1], 1)
        for weight in self.classifier.parameters():
            nn.init.zeros_(weight)
        self.positions = discriminators.position_ids(encoder)
        self.source_limit = len(self.positions) - int(config["max_tokens"])

    @classmethod
    def pretrained(cls, name: str, generator: Generator, max_tokens: int, reads_source: bool) -> Self:
        with torch.device("cpu"):
            encoder, tokenizer = discriminators.load_encoder(locate(name))
            table = _embed_generator_tokens(generator, encoder.get_input_embeddings().weight.detach(), tokenizer)
            config = {"encoder": encoder.config.to_diff_dict(), "vocabulary": len(table)}
            model = cls(encoder, table, config | {"max_tokens": max_tokens, "reads_source": reads_source})
        return model.to(generator.device)

    @classmethod
    def stored(cls, weights: Weights) -> Self:
        config = transformers.AutoConfig.for_model(**weights.config["encoder"])
        with torch.device("cpu"):
            encoder = transformers.AutoModel.from_config(config, add_pooling_layer=False)
            model = cls(encoder, torch.zeros(weights.config["vocabulary"], config.hidden_size), weights.config)
        is_version_1 = "judge.weight" in weights.tensors
        model.load_state_dict(migrated(weights.tensors, config) if is_version_1 else weights.tensors)
        return model.eval()

    def source_tokens(self, generator: Generator, source: Source) -> list[int]:
        """The document alone, cut so that the longest summary still fits."""
        text = source.document.source if self.config["reads_source"] else ""
        tokens = generator.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return [self.config["vocabulary"] - 2, *tokens[: self.source_limit - 2], self.config["vocabulary"] - 1]

    def logits(self, generator: Generator, examples: Sequence[TrainingExample]) -> list[Sequence[Tensor]]:
        """For each example's summaries, the logit [tokens] that each prefix is human."""
        rows = [[self.source_tokens(generator, one.source), *one.summaries] for one in examples]
        with discriminators.mixed_precision(generator.device):
            # A CPU's fused kernel has no bfloat16 product.
            is_mixed = torch.is_autocast_enabled(generator.device.type)
            self.encoder.set_attn_implementation("eager" if is_mixed else "sdpa")
            return list(self(rows, 1 if generator.device.type == "cpu" else None))  # On a CPU, padding only costs.

    def forward(self, rows: Sequence[Sequence[Tokens]], batch_size: int | None = None) -> list[Sequence[Tensor]]:
        """Each row is a source and then its summaries, which share the source's pass and do not see each other."""
        # One look-up serves all batches, since each look-up's gradient is as large as the table.
        tokens = torch.tensor([*chain(*chain(*rows))], device=self.classifier.weight.device)
        vectors = self.encoder.get_input_embeddings()(tokens).split([sum(map(len, row)) for row in rows])
        size = batch_size or len(rows)
        batches = [slice(first, first + size) for first in range(0, len(rows), size)]
        return [logits for batch in batches for logits in self._read(rows[batch], vectors[batch])]

    def _read(self, rows: Sequence[Sequence[Tokens]], vectors: Sequence[Tensor]) -> list[Sequence[Tensor]]:
        device = self.classifier.weight.device

        def columns(row: Sequence[Tokens]) -> Tensor:
            after_source = self.positions[len(row[0]) :]
            cells = [
                ((after_source if number else self.positions)[step], number)
                for number, text in enumerate(row)
                for step in range(len(text))
            ]
            return torch.tensor(cells, device=device)

        # Each is [rows, tokens]. `text` is 0 in the source, and -1 in the padding.
        positions, text = pad_sequence(list(map(columns, rows)), batch_first=True, padding_value=-1).unbind(2)
        is_past = (text[:, None] == text[..., None]) & (positions[:, None] <= positions[..., None])
        mask = torch.where((text[:, None] == 0) | is_past, 0.0, -torch.inf)[:, None]
        if torch.is_autocast_enabled(device.type):
            mask = mask.to(torch.get_autocast_dtype(device.type))
        # Nothing reads the source's last states, so they skip the last feed-forward block.
        skipped, attention = min(len(row[0]) for row in rows), self.encoder.encoder.layer[-1].attention
        with attention.register_forward_hook(lambda _, inputs, outputs: (outputs[0][:, skipped:], *outputs[1:])):
            states = self.encoder(
                inputs_embeds=pad_sequence(list(vectors), batch_first=True),
                position_ids=positions.clamp(min=0),
                token_type_ids=torch.zeros_like(positions),
                attention_mask=mask,
            ).last_hidden_state
        logits = self.classifier(states)[..., 0].float()
        sizes = [[len(source) - skipped, *map(len, summaries)] for source, *summaries in rows]
        return [row[: sum(size)].split(size)[1:] for row, size in zip(logits, sizes, strict=True)]

    def scorer(self, generator: Generator) -> CandidateScorer:
        encode = partial(self.source_tokens, generator)
        return discriminators.EncoderScorer(self.encoder, self.classifier, generator, encode, self.source_limit)


def _embed_generator_tokens(generator: Generator, vectors: Tensor, tokenizer: Any) -> Tensor:
    """Each of the generator's tokens as the mean of its word pieces; the same piece, if vocabularies agree."""
    pieces = discriminators.token_pieces(generator)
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
