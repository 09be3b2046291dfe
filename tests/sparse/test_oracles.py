"""The dense oracles are torch's own operators, wherever torch has one."""

import pytest
import torch
import torch.nn.functional as F


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("seed", range(3, 8))
def test_oracles_agree_with_torch(dense, make_case, dims, seed):
    case = make_case(seed, dims)
    kernel, stride, groups = case.kernel, case.stride, case.groups
    per_in, per_out = case.in_channels // groups, case.out_channels // groups
    weight = torch.randn(torch.Size(kernel).numel(), groups, per_in, per_out)
    x = torch.randn(2, case.in_channels, *case.fine)

    def torch_op(name):
        return getattr(F, f"{name}{dims}d")

    forward = weight.permute(1, 3, 2, 0).reshape(case.out_channels, per_in, *kernel)
    backward = weight.permute(1, 2, 3, 0).reshape(case.in_channels, per_out, *kernel)
    pairs = [
        (
            dense.conv(x, weight, kernel, stride),
            torch_op("conv")(x, forward, stride=stride, groups=groups),
        ),
        (
            dense.conv_transpose(x, weight, kernel, stride),
            torch_op("conv_transpose")(x, backward, stride=stride, groups=groups),
        ),
        (dense.windows(x, kernel, stride).amax(0), torch_op("max_pool")(x, kernel, stride)),
        (dense.windows(x, kernel, stride).mean(0), torch_op("avg_pool")(x, kernel, stride)),
    ]
    for ours, theirs in pairs:
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
