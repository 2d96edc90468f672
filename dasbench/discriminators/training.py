"""Training a discriminator for one round, and bringing a saved one back."""

import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from dasbench.artifacts import Artifact
from dasbench.discriminators.checkpoints import WEIGHTS_FILE, Kind, Saved
from dasbench.discriminators.head import Head
from dasbench.discriminators.house_style import HouseStyle
from dasbench.discriminators.lessons import Course, make_lessons
from dasbench.discriminators.prefix_lm import PrefixLm
from dasbench.models.generator import Generator
from dasbench.models.locating import locate
from dasbench.models.prompting import Reader
from dasbench.progress import log
from dasbench.records import Example, Output


def restore(artifact: Artifact, device: torch.device) -> Head | PrefixLm:
    saved = Saved.of(artifact)
    with torch.device("cpu"):
        model = Head(saved.network) if saved.kind == "head" else PrefixLm.blank(saved.network)
        model.load_state_dict(safetensors.torch.load(artifact.files[WEIGHTS_FILE]))
    return model.to(device)


@dataclass(frozen=True)
class Trainer:
    generator: Generator
    reader: Reader
    train: Sequence[Example]
    held_out: Sequence[Example]
    seed: int

    def first(
        self,
        outputs: Sequence[Output],
        progress: Path,
        *,
        kind: Kind,
        encoder: str,
        reads_source: bool,
        max_tokens: int,
        alpha: float,
    ) -> Artifact:
        """Train a new discriminator against `outputs`, which cover every document."""
        generator = self.generator
        with torch.random.fork_rng(), torch.device("cpu"):
            torch.manual_seed(self.seed)
            if kind == "head":
                model: Head | PrefixLm = Head.untrained(generator)
            else:
                model = PrefixLm.pretrained(locate(encoder), generator, max_tokens, reads_source)
        checkpoint, style = generator.checkpoint, HouseStyle.of(generator, outputs)
        if kind == "head":  # It could not tell by a missing stop, and would count an added one toward the length.
            style = replace(style, closes=False)
        saved = Saved(kind, model.config, checkpoint.name, checkpoint.fingerprint, asdict(style), max_tokens, 0, alpha)
        return self._learn(model.to(generator.device), saved, outputs, progress)

    def again(self, artifact: Artifact, outputs: Sequence[Output], progress: Path) -> Artifact:
        """Go on training against `outputs`, which cover the held-out documents and some of the others."""
        saved = Saved.of(artifact)
        model = restore(artifact, self.generator.device)
        return self._learn(model, replace(saved, rounds=saved.rounds + 1), outputs, progress)

    def _learn(self, model: Head | PrefixLm, saved: Saved, outputs: Sequence[Output], progress: Path) -> Artifact:
        log.info(f"Training the {saved.kind} discriminator on {len(outputs) - len(self.held_out):,} documents.")
        rng, style = random.Random(f"{self.seed}/{saved.rounds}"), HouseStyle(**saved.style)
        with_others = saved.kind == "head" and saved.rounds == 0
        train, held_out = (
            make_lessons(self.generator, self.reader, style, part, outputs, saved.max_tokens, rng, with_others)
            for part in (self.train, self.held_out)
        )
        course = Course(train, held_out, saved.rounds, rng.getrandbits(31))
        with torch.random.fork_rng(), torch.enable_grad():
            torch.manual_seed(course.seed)
            logits = model.learn(self.generator, course, progress)
        weights = {name: weight.contiguous() for name, weight in model.state_dict().items()}
        facts = {"held_out": len(held_out), "accuracy": _accuracy(logits)}
        return saved.into(Artifact({WEIGHTS_FILE: safetensors.torch.save(weights)}, facts))


def _accuracy(logits: Sequence[Sequence[Tensor]]) -> list[list[float]]:
    """[token, accuracy, prefixes], by the mean of the two classes' rates among texts of at least that length."""
    right = [
        [(human > 0).tolist() for human, _ in logits],
        [(generated < 0).tolist() for _, generated in logits],
    ]
    rows = []
    for place in range(min(max(map(len, side)) for side in right)):
        sides = [[text[place] for text in side if place < len(text)] for side in right]
        rows.append([place + 1, round(sum(50 * sum(side) / len(side) for side in sides), 2), sum(map(len, sides))])
    return rows
