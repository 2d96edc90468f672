"""Training a network on every prefix (Eq. 2 of the paper), stopped early on held-out documents."""

import json
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from dasbench.errors import DasbenchError
from dasbench.progress import log, track
from dasbench.storage import write_atomically

Reading = TypeVar("Reading")


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    documents_per_batch: int
    epochs: int
    weight_decay: float


@dataclass(frozen=True)
class Fit(Generic[Reading]):
    """`logits` gives, for each reading's human and then generated text, the logit that each prefix is human."""

    network: nn.Module
    logits: Callable[[Sequence[Reading]], list[Tensor]]
    schedule: Schedule

    def loss(self, logits: Sequence[Tensor]) -> Tensor:
        """Eq. 2: the mean over all human prefixes, plus the mean over all the others."""
        human, other = torch.cat(list(logits[::2])), torch.cat(list(logits[1::2]))
        return -functional.logsigmoid(human).mean() - functional.logsigmoid(-other).mean()

    def batches(self, readings: Sequence[Reading]) -> Iterator[Sequence[Reading]]:
        size = self.schedule.documents_per_batch
        return (readings[first : first + size] for first in range(0, len(readings), size))

    @torch.no_grad()
    def judge(self, readings: Sequence[Reading]) -> list[Tensor]:
        self.network.eval()
        return [text for batch in self.batches(readings) for text in self.logits(batch)]

    def run(self, train: Sequence[Reading], held_out: Sequence[Reading], seed: int, progress: Path) -> None:
        """Train until an epoch no longer lowers the held-out loss, and keep the best epoch's weights."""
        weights = {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}
        optimizer = torch.optim.AdamW(
            weights.values(), self.schedule.learning_rate, weight_decay=self.schedule.weight_decay, fused=True
        )
        done, best_loss = _restore(progress, weights, optimizer)
        for epoch in range(done, self.schedule.epochs):
            best = {name: weight.detach().clone() for name, weight in weights.items()}
            torch.manual_seed(seed * 1000 + epoch)
            batches = list(self.batches(random.Random(f"{seed}/{epoch}").sample(train, len(train))))
            self.network.train()
            for batch in track(batches, f"Training, epoch {epoch + 1}", len(batches)):
                optimizer.zero_grad()
                self.loss(self.logits(batch)).backward()
                nn.utils.clip_grad_norm_(weights.values(), 1.0)
                optimizer.step()
            loss = self.loss(self.judge(held_out)).item()
            if not math.isfinite(loss):
                raise DasbenchError("The discriminator's loss is not finite. Check the model, or use --dtype float32.")
            log.debug(f"Epoch {epoch + 1}: held-out loss {loss:.3f}.")
            if loss >= best_loss:
                self.network.load_state_dict(best, strict=False)
                break
            best_loss = loss
            _save(progress, weights, optimizer, epoch + 1, loss)
        self.network.eval().zero_grad()


def _save(
    path: Path, weights: dict[str, nn.Parameter], optimizer: torch.optim.Optimizer, epoch: int, loss: float
) -> None:
    tensors = {
        f"{part}/{name}": tensor.detach().contiguous()
        for name, weight in weights.items()
        for part, tensor in {"weight": weight, **optimizer.state[weight]}.items()
    }
    write_atomically(path, safetensors.torch.save(tensors, {"state": json.dumps([epoch, loss])}))


def _restore(path: Path, weights: dict[str, nn.Parameter], optimizer: torch.optim.Optimizer) -> tuple[int, float]:
    """Go on from a killed training's last epoch. Returns the epochs done and the held-out loss."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            epoch, loss = json.loads(file.metadata()["state"])
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
    except (FileNotFoundError, safetensors.SafetensorError):
        return 0, math.inf
    for key, tensor in tensors.items():
        part, name = key.split("/")
        if part == "weight":
            weights[name].data.copy_(tensor)
        else:
            optimizer.state[weights[name]][part] = tensor.to(weights[name].device)
    log.info(f"Going on from epoch {epoch}.")
    return epoch, loss
