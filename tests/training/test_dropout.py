import pytest
import torch

from dasbench.training.dropout import QuickDropout


def dropped(seed, layer, x):
    torch.manual_seed(seed)
    with QuickDropout():
        return layer(x)


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_it_drops_the_share_asked_for_and_keeps_the_mean(share):
    x = torch.ones(301, 333, requires_grad=True)
    y = dropped(0, torch.nn.Dropout(share), x)
    y.sum().backward()
    assert (y == 0).float().mean().item() == pytest.approx(share, abs=0.01)
    assert y.mean().item() == pytest.approx(1, abs=0.02)
    assert torch.equal(x.grad, y)


def test_the_seed_decides_the_mask_and_evaluation_has_none():
    layer, x = torch.nn.Dropout(0.5), torch.ones(100)
    assert torch.equal(dropped(1, layer, x), dropped(1, layer, x))
    assert not torch.equal(dropped(1, layer, x), dropped(2, layer, x))
    assert torch.equal(dropped(1, layer.eval(), x), x)
