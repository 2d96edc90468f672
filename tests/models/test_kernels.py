import pytest
import torch
from torch.nn import functional

from dasbench.models import kernels


@pytest.mark.parametrize("bias_shape", [None, (1, 1, 1, 260), (1, 1, 300, 260), (1, 4, 300, 260)])
@pytest.mark.parametrize("key_heads", [4, 2])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.05)])
def test_attention_over_a_long_source_equals_torchs(bias_shape, key_heads, dtype, tolerance, monkeypatch):
    monkeypatch.setitem(kernels.MANY_SCORES, dtype, 1)
    torch.manual_seed(0)
    query, (keys, values) = torch.randn(1, 300, 4, 8), torch.randn(2, 1, key_heads, 260, 8)
    bias = bias_shape and torch.randn(bias_shape).masked_fill(torch.rand(bias_shape) < 0.2, -torch.inf)
    expected = functional.scaled_dot_product_attention(
        query.transpose(1, 2), keys, values, bias, scale=0.3, enable_gqa=True
    )
    found = kernels.attend(*(part if part is None else part.to(dtype) for part in (query, keys, values, bias)), 0.3)
    assert (found - expected[0].transpose(0, 1).flatten(1)).abs().max() < tolerance
