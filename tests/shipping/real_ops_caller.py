"""Compares the installed `real_ops` with plain PyTorch. Its argument names a compiler back end."""

import sys

import real_ops
import torch
import torch.nn.functional as F

LEVELS = [(4, 5), (2, 3)]


def causal_conv1d(x, weight, bias=None, activation=None):
    y = F.conv1d(F.pad(x, (weight.shape[1] - 1, 0)), weight[:, None], bias, groups=len(weight))
    return F.silu(y) if activation else y


def sigmoid_focal_loss(logits, target, gamma=2.0, alpha=0.25):
    hot = (target[:, None] == torch.arange(logits.shape[1])).float()
    entropy = F.binary_cross_entropy_with_logits(logits, hot, reduction="none")
    return entropy * (hot - logits.sigmoid()).abs() ** gamma * (1 - alpha + hot * (2 * alpha - 1))


def deformable_attention(value, shapes, starts, locations, weights):
    images = value.permute(0, 2, 3, 1).flatten(0, 1).split([h * w for h, w in LEVELS], -1)
    grids, shares = (t.transpose(1, 2).flatten(0, 1) for t in (2 * locations - 1, weights))
    total = 0
    for level, image in enumerate(images):
        taken = F.grid_sample(
            image.unflatten(-1, LEVELS[level]), grids[:, :, level], align_corners=False
        )
        total += (taken * shares[:, None, :, level]).sum(-1)
    return total.unflatten(0, (len(value), -1)).permute(0, 3, 1, 2)


def drawn(*shape):
    return torch.randn(shape).requires_grad_()


torch.manual_seed(0)
partly_outside = (torch.rand(2, 3, 2, 2, 4, 2) * 1.4 - 0.2).requires_grad_()
tables = torch.tensor(LEVELS), torch.tensor([0, 20])
CALLS = [
    (causal_conv1d, drawn(2, 5, 37), drawn(5, 4), drawn(5), "silu"),
    (causal_conv1d, drawn(2, 2, 5).transpose(1, 2), drawn(5, 3)),
    (sigmoid_focal_loss, 3 * drawn(9, 21), torch.tensor([0, 20, 21, 3, 3, 7, 21, 1, 12]), 1.5),
    (deformable_attention, drawn(2, 26, 2, 19), *tables, partly_outside, drawn(2, 3, 2, 2, 4)),
]

for formula, *arguments in CALLS:
    op = getattr(real_ops, formula.__name__)
    inputs = [a for a in arguments if getattr(a, "requires_grad", False)]
    expected = formula(*arguments)
    cotangent = torch.randn_like(expected)
    wanted = (expected, *torch.autograd.grad(expected, inputs, cotangent))
    compiled = torch.compile(lambda *a, op=op: op(*a), fullgraph=True, backend=sys.argv[1])
    for function in (op, compiled):
        result = function(*arguments)
        found = (result, *torch.autograd.grad(result, inputs, cotangent))
        torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-4)
    print(formula.__name__)
