"""The claims made for the adversary, and the rule by which the cells decide them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

ALPHA = 0.05


@dataclass(frozen=True)
class Cell:
    """An adversarial model less its rival on one domain, paired by document."""

    pair: tuple[str, str]
    domain: str
    rival: str
    seed: int
    value: float
    low: float
    high: float
    p: float

    @property
    def seen(self) -> bool:
        return self.domain in self.pair


def verdict(cells: Sequence[Cell], sign: int = 1) -> str:
    """A claim about every cell holds if each one shows it. One cell refutes it, after Bonferroni's correction."""
    if all(sign * cell.value > 0 and cell.p <= ALPHA for cell in cells):
        return "holds"
    if any(sign * cell.value < 0 and cell.p * len(cells) <= ALPHA for cell in cells):
        return "does not hold"
    return "open"


def claims(cells: Sequence[Cell], pretrained_on: Collection[str]) -> list[tuple[str, list[Cell], int]]:
    """Each claim, its cells, and the sign that it gives them."""
    mixed, single = (
        [cell for cell in cells if cell.rival == rival and cell.seed == 0] for rival in ("mixed", "single")
    )
    unseen = [cell for cell in mixed if not cell.seen and cell.domain not in pretrained_on]
    informal = [cell for cell in single if cell.domain in ("tldr", "wikihow")]
    return [
        ("Adversarial beats mixed on every unseen domain", unseen, 1),
        ("Adversarial beats mixed in-domain", [cell for cell in mixed if cell.seen], 1),
        ("Adversarial beats single on two of four: tldr and wikihow", informal, 1),
        ("Single beats adversarial on the other two", [cell for cell in single if cell not in informal], -1),
    ]
