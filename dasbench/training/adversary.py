"""The domain classifier, the reversal of its gradient (Ganin and Lempitsky 2015), and a probe to check on both."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

HIDDEN = 256
STEEPNESS = 10


def reversal_at(progress: float, max_lambda: float) -> float:
    """λ, which rises from 0 as `progress` goes from 0 to 1."""
    return max_lambda * (2 / (1 + math.exp(-STEEPNESS * progress)) - 1)


def reverse_gradient(states: Tensor, reversal: float) -> Tensor:
    """`states` as they are; the gradient that comes back through them is multiplied by −λ."""
    view = states.view_as(states)
    if view.requires_grad:
        view.register_hook(lambda gradient: -reversal * gradient)
    return view


class DomainClassifier(nn.Module):
    """Attention pooling over the last encoder layer, then a fully connected network."""

    def __init__(self, width: int, domains: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.zeros(width))
        # Without the norm, the encoder could raise the loss at will by the mere size of its states.
        self.layers = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, domains)
        )

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        """Logits [documents, domains] of `states` [documents, positions, width], read only where `real`."""
        weights = (states @ self.query).masked_fill(~real, -torch.inf).softmax(1)
        logits: Tensor = self.layers((weights[:, None] @ states)[:, 0])
        return logits


def probe_accuracy(features: Tensor, domains: Tensor) -> float | None:
    """How well ridge regression tells `domains` from `features` [documents, width]: the mean percentage a domain.

    It is fitted on one half of each domain and tested on the other, both ways. None where a domain has no halves.
    """
    counts = domains.bincount()
    if counts.min() < 2:
        return None
    order = domains.argsort(stable=True)
    features, domains = features[order].double(), domains[order]
    odd = torch.arange(len(domains)) % 2 == 1
    right = torch.zeros(len(domains), dtype=torch.float64)
    for known in odd, ~odd:
        x = (features - features[known].mean(0)) / (features[known].std(0) + 1e-6)
        y = functional.one_hot(domains[known], len(counts)).double()
        y = y / y.sum(0)  # Each domain weighs the same, however many documents it has.
        gram = x[known].T @ x[known] + x.shape[1] * torch.eye(x.shape[1])
        guesses = (x[~known] @ torch.linalg.solve(gram, x[known].T @ y)).argmax(1)
        right[~known] = (guesses == domains[~known]).double()
    return 100 * float((domains.bincount(right) / counts).mean())
