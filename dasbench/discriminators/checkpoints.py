"""A discriminator as an artifact: safetensors weights, and the settings that it is used with."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from dasbench.artifacts import Artifact
from dasbench.errors import DasbenchError

Kind = Literal["head", "prefix-lm"]
KINDS: tuple[Kind, ...] = ("head", "prefix-lm")
HEAD_PARTS = ("content", "length", "repetition", "loops", "novelty", "support", "fluency")
WEIGHTS_FILE, SETTINGS_FILE = "discriminator.safetensors", "settings.json"


@dataclass(frozen=True)
class Saved:
    """The content of a checkpoint's settings file."""

    kind: Kind
    network: dict[str, Any]
    model: str
    model_fingerprint: str
    style: dict[str, Any]
    max_tokens: int
    rounds: int
    """How many times it was retrained."""
    alpha: float

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        try:
            return cls(**json.loads(artifact.files[SETTINGS_FILE]))
        except (LookupError, TypeError, ValueError):
            raise DasbenchError(
                "That checkpoint is no discriminator. Make one with `dasbench train discriminator`."
            ) from None

    def into(self, artifact: Artifact) -> Artifact:
        files = {**artifact.files, SETTINGS_FILE: json.dumps(asdict(self), indent=1).encode()}
        facts = {"discriminator": self.kind, "alpha": self.alpha, "rounds": self.rounds}
        return replace(artifact, files=files, facts={**artifact.facts, **facts})


def with_alpha(artifact: Artifact, alpha: float) -> Artifact:
    return replace(Saved.of(artifact), alpha=alpha).into(artifact)
