"""Discriminative Adversarial Search with a discriminator that is trained once (Scialom et al. 2020, §4.1).

Preparing costs one beam search over the training documents, and two over the held-out ones to tune α.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from dasbench import (
    Artifact,
    CandidateScorer,
    Context,
    DasbenchError,
    Document,
    Example,
    Output,
    Workbench,
    discriminators,
    locate,
    log,
    setting,
    unknown,
)

from .beam import Beam

ALPHAS = (4.0, 2.0)
"""The default, then what else tuning tries. None is higher: false statements would follow, which it cannot see."""
TUNING_MARGIN = 1.0
"""Another α must beat the default by this much merit, which is about the noise on 200 documents."""
LEAST_TO_TUNE, MOST_HELD_OUT = 50, 200


class DasSingle(Beam):
    """Beam search that ranks each step's best candidates by how human a discriminator finds them."""

    least_training = 8
    paper: ClassVar[Mapping[str, object]] = {
        "discriminator": "prefix-lm",
        "k_rerank": 10,
        "alpha": 1.0,
        "ending": "top",
        "prune": False,
    }

    alpha: float | None = setting(
        None, "The discriminator's weight; by default tuned on held-out documents.", ge=0, le=1000
    )
    k_rerank: int = setting(20, "Candidates that the discriminator sees at each step; 1 turns it off.", ge=1, le=1024)
    discriminator: str = setting("head", "head, prefix-lm, or the folder of one that is trained.")
    preset: Literal["default", "paper"] = setting("default", "`paper` gives the other settings the paper's values.")
    ending: Literal["shortlist", "top"] = setting(
        "shortlist", "Which endings count: all shortlisted, or, as in beam, the top ones."
    )
    prune: bool = setting(True, "Drop hypotheses that score below a finished one.")
    without: str = setting("", "Parts of head to leave out, with commas.")
    encoder: str = setting("sentence-transformers/all-MiniLM-L6-v2", "The BERT or RoBERTa that prefix-lm starts from.")
    reads_source: bool = setting(True, "Whether prefix-lm sees the source.")

    @classmethod
    def configure(cls, values: Mapping[str, object]) -> Self:
        return super().configure({**cls.paper, **values} if values.get("preset") == "paper" else values)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.discriminator not in discriminators.KINDS and not Path(self.discriminator).expanduser().is_dir():
            raise DasbenchError(
                f"{unknown('discriminator', self.discriminator, discriminators.KINDS)} Or give a folder."
            )
        for part in self.left_out:
            if part not in discriminators.HEAD_PARTS:
                raise unknown("part of head", part, discriminators.HEAD_PARTS)
        if (self.without and self.discriminator == "prefix-lm") or (
            not self.reads_source and self.discriminator == "head"
        ):
            raise DasbenchError("`without` is for discriminator=head, and `reads_source` for discriminator=prefix-lm.")

    @property
    def left_out(self) -> list[str]:
        return self.without.replace(",", " ").split()

    @property
    def steers(self) -> bool:
        return self.alpha != 0 and self.k_rerank > 1

    @property
    def trains(self) -> bool:
        return self.steers and self.discriminator in discriminators.KINDS

    def given(self) -> Artifact | None:
        if not self.steers or self.discriminator in discriminators.KINDS:
            return None
        return self.weighted(Artifact.load(self.discriminator))

    def weighted(self, artifact: Artifact) -> Artifact:
        return artifact if self.alpha is None else discriminators.with_alpha(artifact, self.alpha)

    def depends_on(self) -> object:
        return locate(self.encoder).fingerprint if self.steers and self.discriminator == "prefix-lm" else None

    def check(self, context: Context) -> dict[str, Any]:
        if context.artifact is not None:
            saved = discriminators.Saved.of(context.artifact)
            if saved.model_fingerprint != context.generator.checkpoint.fingerprint:
                raise DasbenchError(
                    f"The discriminator in {self.discriminator} is for {saved.model}. Train one for this model."
                )
            if saved.kind == "prefix-lm" and self.max_tokens > saved.max_tokens:
                raise DasbenchError(
                    f"The discriminator in {self.discriminator} needs max_tokens={saved.max_tokens} or less."
                )
        elif self.steers and self.discriminator == "prefix-lm":
            discriminators.check_encoder(locate(self.encoder), self.max_tokens)
        return super().check(context)

    def decode(self, documents: Sequence[Document], context: Context) -> Iterator[Output]:
        rules: dict[str, Any] = {
            "beams": self.beams,
            "shortlist": self.k_rerank,
            "ending": self.ending,
            "prune": self.prune,
        }
        if context.artifact is None:
            return self.search(documents, context, **rules)
        alpha = discriminators.Saved.of(context.artifact).alpha
        return self.search(documents, context, self.scorer(context), alpha=alpha, **rules)

    def scorer(self, context: Context) -> CandidateScorer:
        assert context.artifact is not None
        model = discriminators.restore(context.artifact, context.generator.device)
        return model.scorer(context.generator, self.left_out)

    def prepare(self, bench: Workbench) -> Artifact:
        held_out = self.divide(bench)[1]
        tunes = self.alpha is None and len(held_out) >= LEAST_TO_TUNE
        log.info(
            f"DAS will decode {len(bench.examples):,} training documents with beam search and train a "
            f"{self.discriminator} discriminator, holding {len(held_out):,} of them out"
            f"{f' to tune α in {len(ALPHAS)} more passes' if tunes else ''}. Cached steps are skipped."
        )
        artifact = self.weighted(self.train(bench))
        if tunes:
            return self.tune(bench, artifact)
        if self.alpha is None:
            note = f"{len(held_out)} held-out documents are too few to tune on: α keeps its default, {ALPHAS[0]:g}."
            return replace(artifact, notes=(note,))
        return artifact

    def train(self, bench: Workbench) -> Artifact:
        kind = "head" if self.discriminator == "head" else "prefix-lm"
        choices: dict[str, Any] = {"kind": kind, "encoder": self.encoder, "reads_source": self.reads_source}
        outputs = self.plain_outputs(bench)

        def make(progress: Path) -> Artifact:
            return self.trainer(bench).first(outputs, progress, max_tokens=self.max_tokens, alpha=ALPHAS[0], **choices)

        return bench.cached([self.plain().settings(), choices, self.depends_on()], make)

    def tune(self, bench: Workbench, artifact: Artifact) -> Artifact:
        judge = self.judge(bench)
        merits = []
        for alpha in ALPHAS:
            outputs = self.steered(
                bench, judge.examples, discriminators.with_alpha(artifact, alpha), f"Trying α={alpha:g}"
            )
            merits.append(judge.merit(outputs) + (TUNING_MARGIN if alpha == ALPHAS[0] else 0))
        return discriminators.with_alpha(artifact, ALPHAS[merits.index(max(merits))])

    def divide(self, bench: Workbench) -> tuple[Sequence[Example], Sequence[Example]]:
        """The documents to train on, and the held-out ones."""
        count = min(max(2, len(bench.examples) // 5), MOST_HELD_OUT)
        return bench.examples[count:], bench.examples[:count]

    def plain(self) -> Beam:
        return Beam(**{name: getattr(self, name) for name in Beam.setting_names()})

    def plain_outputs(self, bench: Workbench) -> list[Output]:
        return bench.decode(self.plain(), bench.examples, None, "Beam search on the training documents")

    def steered(self, bench: Workbench, examples: Sequence[Example], artifact: Artifact, label: str) -> list[Output]:
        single = DasSingle(**{name: getattr(self, name) for name in DasSingle.setting_names()})
        return bench.decode(single, examples, artifact, label)

    def judge(self, bench: Workbench) -> "discriminators.Judge":
        return discriminators.Judge(bench.examples, self.plain_outputs(bench), len(self.divide(bench)[1]))

    def trainer(self, bench: Workbench) -> "discriminators.Trainer":
        reader = self.reader(bench.generator)
        return discriminators.Trainer(bench.generator, reader, *self.divide(bench), bench.seed)
