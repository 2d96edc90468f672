"""Discriminative Adversarial Search with a discriminator that is trained once (Scialom et al. 2020, §4.1).

Preparing costs a beam search over the documents that the discriminator asks for, its training, and a search over the
held-out documents for each α tried.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar, Literal, Self

from dasbench import (
    Artifact,
    CandidateScorer,
    Context,
    DasbenchError,
    Discriminator,
    Document,
    Output,
    Stage,
    Workbench,
    code_fingerprint,
    discriminators,
    log,
    setting,
    unknown,
)

from .beam import Beam
from .held_out import HeldOut, split_sizes, training_stages, tuning_stages

STEERING_COST = 1.3
"""About the time of a steered search, over that of a plain one."""
SEARCH_SETTINGS = ("k_rerank", "ending", "prune")
"""Those whose defaults the discriminator gives."""


class DasSingle(Beam):
    """Beam search that ranks each step's best candidates by how human a discriminator finds them.

    It also takes the settings of its discriminator.
    """

    version = 2
    least_training = 8
    paper: ClassVar[Mapping[str, object]] = {
        "discriminator": "prefix-lm",
        "k_rerank": 10,
        "alpha": 1.0,
        "ending": "top",
        "prune": False,
    }
    trains_as_das_single: ClassVar[bool] = True
    """Whether `das-single`'s cached searches serve this class in training. It is not inherited."""

    alpha: float | None = setting(
        None, "The discriminator's weight; by default tuned on held-out documents.", ge=0, le=1000
    )
    k_rerank: int | None = setting(
        None, "Candidates that the discriminator sees at each step, by default its own; 1 turns it off.", ge=1, le=1024
    )
    discriminator: str = setting("adapter", "A name from `dasbench list discriminators`, or a trained one's folder.")
    preset: Literal["default", "paper"] = setting("default", "`paper` gives the other settings the paper's values.")
    ending: Literal["shortlist", "top"] | None = setting(
        None, "Which endings count: all shortlisted, or the top ones as in beam; by default the discriminator's rule."
    )
    prune: bool | None = setting(None, "Drop hypotheses that score below a finished one; by default as it prefers.")
    discriminator_settings: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def setting_names(cls) -> list[str]:
        return [name for name in super().setting_names() if name != "discriminator_settings"]

    @classmethod
    def accepted_settings(cls) -> list[str]:
        return [*cls.setting_names(), *discriminators.all_settings()]

    @classmethod
    def configure(cls, values: Mapping[str, object]) -> Self:
        values = {**cls.paper, **values} if values.get("preset") == "paper" else values
        others = {key: value for key, value in values.items() if key not in cls.setting_names()}
        for key in others:
            if key not in cls.accepted_settings():
                raise unknown("setting", key, cls.accepted_settings())
        decoder = super().configure({key: value for key, value in values.items() if key not in others})
        # A setting for another discriminator's training may be meant for another decoder, or another cell of a sweep.
        for key in [key for key in others if key not in decoder.plugin.setting_names()]:
            if not any(key in owner.scoring_settings for owner in discriminators.all_settings()[key].values()):
                log.warning(f"{key}={others.pop(key)} is left out: {decoder.discriminator} has no such setting.")
        return replace(decoder, discriminator_settings=others) if others else decoder

    def __post_init__(self) -> None:
        super().__post_init__()
        plugin = discriminators.choose(self.discriminator, self.discriminator_settings)
        if clashes := sorted({*plugin.setting_names()} & {*self.setting_names()}):
            raise DasbenchError(f"DAS has a setting `{clashes[0]}`, and so has {self.discriminator}. Rename that one.")
        # Kept with the decoder, so that a worker needs neither the checkpoint's folder nor the registration.
        vars(self).update(_plugin=plugin, _is_folder=self.discriminator not in discriminators.names())

    @property
    def plugin(self) -> Discriminator:
        """The chosen discriminator, with its settings."""
        plugin: Discriminator = vars(self)["_plugin"]
        return plugin

    @property
    def is_folder(self) -> bool:
        return bool(vars(self)["_is_folder"])

    def settings(self) -> dict[str, Any]:
        defaults, chosen = type(self.plugin)().settings(), self.plugin.settings()
        given = [key for key in chosen if key in self.discriminator_settings and chosen[key] != defaults[key]]
        return super().settings() | {key: chosen[key] for key in given}

    @property
    def rules(self) -> dict[str, Any]:
        """The search settings in force."""
        own = {name: getattr(self, name) for name in SEARCH_SETTINGS}
        return {name: getattr(self.plugin.search, name) if value is None else value for name, value in own.items()}

    @property
    def steers(self) -> bool:
        return self.alpha != 0 and self.rules["k_rerank"] > 1

    @property
    def trains(self) -> bool:
        return self.steers and not self.is_folder

    def given(self) -> Artifact | None:
        if not (self.steers and self.is_folder):
            return None
        artifact = Artifact.load(self.discriminator)
        return artifact if self.alpha is None else discriminators.with_alpha(artifact, self.alpha)

    def depends_on(self) -> object:
        if not self.steers:
            return self.rules
        plugin = self.plugin
        files = None if self.is_folder else plugin.depends_on()
        return [self.rules, plugin.search.alphas, code_fingerprint(type(plugin)), plugin.settings(), files]

    def check(self, context: Context) -> dict[str, Any]:
        stored = None if context.artifact is None else discriminators.Metadata.of(context.artifact)
        if stored and stored.model_fingerprint != context.generator.checkpoint.fingerprint:
            raise DasbenchError(
                f"The discriminator in {self.discriminator} is for {stored.model}. Train one for this model."
            )
        if self.steers:
            self.plugin.check(context.generator, self.max_tokens, stored.network if stored else None)
        defaults = {} if self.is_folder else self.plugin.settings()
        defaults = {key: value for key, value in defaults.items() if key not in self.settings()}
        return super().check(context) | self.rules | defaults

    def decode(self, documents: Sequence[Document], context: Context) -> Iterator[Output]:
        rules = self.rules
        rules |= {"beams": self.beams, "shortlist": rules.pop("k_rerank")}
        if context.artifact is None:
            return self.search(documents, context, **rules)
        alpha = discriminators.Metadata.of(context.artifact).alpha
        return self.search(documents, context, self.scorer(context), alpha=alpha, **rules)

    def scorer(self, context: Context) -> CandidateScorer:
        assert context.artifact is not None
        model = discriminators.load(self.plugin, context.artifact, context.generator)
        return self.plugin.scorer(model, context.generator)

    @property
    def alphas(self) -> Sequence[float]:
        return self.plugin.search.alphas if self.alpha is None else (self.alpha,)

    def stages(self, documents: int) -> list[Stage]:
        stages = training_stages(documents, self, self.discriminator, self.plugin)
        held_out = split_sizes(documents, self.plugin)[0]
        return stages + tuning_stages(held_out, "α", self.alphas, STEERING_COST, [stages[-1].key, self.rules])

    def prepare(self, bench: Workbench) -> Artifact:
        held_out = self.hold_out(bench)
        artifact = self.trainer(held_out).learn(held_out.beam_outputs)
        variants = {alpha: discriminators.with_alpha(artifact, alpha) for alpha in self.alphas}
        return held_out.tune("α", variants, self.steering)

    def hold_out(self, bench: Workbench) -> HeldOut:
        return HeldOut(bench, self, self.plugin)

    def trainer(self, held_out: HeldOut) -> "discriminators.Trainer":
        given = held_out.bench.artifact
        name = discriminators.Metadata.of(given).kind if given else self.discriminator
        return discriminators.Trainer(held_out.bench, self, name, self.plugin, held_out.train, held_out.examples)

    @property
    def steering(self) -> "DasSingle":
        """The decoder that searches the training documents."""
        if not vars(type(self)).get("trains_as_das_single"):
            return self
        settings = {name: getattr(self, name) for name in DasSingle.setting_names()}
        return DasSingle(**settings, discriminator_settings=self.discriminator_settings)
