"""Sampling from a truncated distribution: top-p (Holtzman et al. 2020), top-k and epsilon (Hewitt et al. 2022)."""

from collections.abc import Iterator, Sequence

from dasbench import Context, Document, ModelDecoder, Output, Sampling, setting


class Nucleus(ModelDecoder):
    """One random sample, drawn at each step from the likeliest tokens."""

    uses_seed = True

    temperature: float = setting(1.0, "Divides the logits; below 1 is more cautious.", ge=0.001, le=1000)
    top_k: int = setting(0, "Keep this many tokens; 0 keeps all.", ge=0)
    epsilon: float = setting(0.0, "Keep the tokens with at least this probability, or else the likeliest.", ge=0, lt=1)
    top_p: float = setting(0.9, "Keep the fewest tokens that reach this probability; 1 keeps all.", ge=0.001, le=1)

    @property
    def sampling(self) -> Sampling:
        return Sampling(temperature=self.temperature, top_k=self.top_k, epsilon=self.epsilon, top_p=self.top_p)

    def decode(self, documents: Sequence[Document], context: Context) -> Iterator[Output]:
        return (output for (output,) in self.sample(documents, context, self.sampling))
