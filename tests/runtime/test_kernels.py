import pytest
import torch
import torch.nn.functional as F

from nmt.runtime import kernels


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def assert_same_with_gradients(ours, plain, inputs):
    grad = torch.randn_like(plain)
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(output, inputs, grad) for output in (ours, plain)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


def test_attention_equals_torchs():
    inputs = [torch.randn(3, 2, length, 8, requires_grad=True) for length in (5, 7, 7)]
    mask = torch.randn(3, 1, 5, 7)
    assert_same_with_gradients(kernels.attention(*inputs, mask), F.scaled_dot_product_attention(*inputs, mask), inputs)


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("bias", [False, True])
def test_linear_equals_torchs(rows, bias):
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(2, rows, 96), (200, 96), (200,)][: 2 + bias]]
    assert_same_with_gradients(kernels.linear(*inputs).relu_(), F.linear(*inputs).relu(), inputs)


def test_dropout_drops_its_rate_keeps_the_mean_and_adds_the_residual():
    x = torch.ones(2000, 128)
    dropped = kernels.dropout(x, 0.2, residual=3 * x) - 3
    assert dropped.unique().tolist() == [0, 1.25]
    assert (dropped == 0).float().mean().item() == pytest.approx(0.2, abs=0.005)


def test_dropout_masks_are_independent_between_calls_rows_and_features():
    masks = torch.stack([kernels.dropout(torch.ones(64, 64), 0.5) - 1 for _ in range(64)])
    for axis in range(3):
        correlations = torch.corrcoef(masks.movedim(axis, 0).flatten(1)) - torch.eye(64)
        assert correlations.abs().max() < 0.08  # five standard deviations
