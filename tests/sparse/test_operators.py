"""Every operator against its dense oracle: sites, values and gradients."""

import itertools
import math

import pytest
import torch

import gradtyped as gt
from gradtyped import sparse
from gradtyped.sparse.neighbours import permutohedral_offsets


def build(spec):
    return gt.initialize(spec, 0)


def at_starts(x, starts):
    for axis, start in enumerate(starts):
        x = x.index_select(2 + axis, start)
    return x


def from_starts(x, starts, size):
    """The transpose of `at_starts`."""
    for axis, (start, length) in enumerate(zip(starts, size, strict=True)):
        shape = (*x.shape[: 2 + axis], length, *x.shape[3 + axis :])
        x = x.new_zeros(shape).index_add(2 + axis, start, x)
    return x


def test_submanifold_conv(cases, dense):
    for case in cases:
        grid, x, mask, rows = case.grid(case.coarse)
        layer, bias = case.conv(sparse.SubmanifoldConv, case.kernel)
        out = layer(grid)
        expected = dense.submanifold(x, layer.weight, case.kernel) + bias
        dense.assert_matches(out, expected, mask, [rows, *layer.parameters()])
        assert torch.equal(out.coordinates, grid.coordinates)


def test_permutohedral_conv(cases, dense):
    for case in cases:
        grid, x, mask, rows = case.grid(case.coarse)
        layer, bias = case.conv(sparse.PermutohedralConv)
        box = list(itertools.product((-1, 0, 1), repeat=case.dims))
        taps = torch.tensor([box.index(offset) for offset in permutohedral_offsets(case.dims)])
        weight = layer.weight.new_zeros(len(box), *layer.weight.shape[1:])
        expected = dense.submanifold(x, weight.index_copy(0, taps, layer.weight), [3] * case.dims)
        dense.assert_matches(layer(grid), expected + bias, mask, [rows, *layer.parameters()])


def test_permutohedral_offsets():
    assert permutohedral_offsets(2) == ((0, 0), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1))
    for dims in range(1, 7):
        offsets = torch.tensor(permutohedral_offsets(dims), dtype=torch.float64)
        assert len(offsets.unique(dim=0)) == len(offsets) == dims**2 + dims + 1
        # In a basis of unit vectors whose dot products are a half, all lie at distance one.
        gram = (torch.eye(dims, dtype=torch.float64) + 1) / 2
        assert ((offsets @ gram) * offsets).sum(1).tolist() == [0] + [1] * (len(offsets) - 1)


def test_strided_conv(cases, dense):
    for case in cases:
        grid, x, mask, rows = case.grid(case.fine)
        layer, bias = case.conv(sparse.Conv, case.kernel, case.stride)
        expected = dense.conv(x, layer.weight, case.kernel, case.stride) + bias
        reached = dense.reached(mask, case.kernel, case.stride)
        dense.assert_matches(layer(grid), expected, reached, [rows, *layer.parameters()])


def test_full_conv(cases, dense):
    for case in cases:
        grid, x, mask, rows = case.grid(case.coarse)
        layer, bias = case.conv(sparse.FullConv, case.kernel, case.stride)
        expected = dense.conv_transpose(x, layer.weight, case.kernel, case.stride) + bias
        reached = dense.copy_up(mask.double(), case.kernel, case.stride) > 0
        dense.assert_matches(layer(grid), expected, reached, [rows, *layer.parameters()])


@pytest.mark.parametrize("thinned", [False, True], ids=["whole", "thinned"])
def test_deconv_and_unpool(cases, dense, thinned):
    for case in cases:
        fine, _, mask, rows = case.grid(case.fine)
        grid = build(sparse.AvgPool(case.dims, case.kernel, case.stride))(fine)
        if thinned:
            grid = grid.keep(torch.rand(len(grid.features)) < 0.5)
        x = grid.to_dense()

        layer, bias = case.conv(sparse.Deconv, case.kernel, case.stride)
        out = layer(grid)
        expected = dense.conv_transpose(x, layer.weight, case.kernel, case.stride) + bias
        dense.assert_matches(out, expected, mask, [rows, *layer.parameters()])
        assert torch.equal(out.coordinates, fine.coordinates)

        drop = case.random.randrange(case.in_channels)
        unpool = build(sparse.Unpool(case.dims, case.kernel, case.stride, drop_channels=drop))
        expected = dense.copy_up(x[:, drop:], case.kernel, case.stride)
        dense.assert_matches(unpool(grid), expected, mask, [rows])


def test_window_pools(cases, dense):
    for case in cases:
        grid, x, mask, rows = case.grid(case.fine)
        geometry, drop = (case.kernel, case.stride), case.random.randrange(case.in_channels)
        reached = dense.reached(mask, *geometry)
        x = x[:, drop:]
        highest = dense.windows(x.masked_fill(~mask, -math.inf), *geometry).amax(0)
        mean = dense.windows(x, *geometry).mean(0)
        for kind, expected in [(sparse.MaxPool, highest), (sparse.AvgPool, mean)]:
            layer = build(kind(case.dims, *geometry, drop_channels=drop))
            dense.assert_matches(layer(grid), expected, reached, [rows])


def test_active_pool(cases, dense):
    for case in cases:
        grid, x, mask, rows = case.grid(case.coarse)
        total, count = x.flatten(2).sum(2), mask.flatten(2).sum(2).clamp(min=1)
        dense.assert_same_function(build(sparse.ActivePool("sum"))(grid), total, [rows])
        dense.assert_same_function(build(sparse.ActivePool("mean"))(grid), total / count, [rows])


def test_random_stride_conv_and_its_way_back(cases, dense):
    for case in cases:
        grid, x, mask, rows = case.grid(case.fine)
        kernel, ones = case.kernel, [1] * case.dims
        layer, bias = case.conv(sparse.RandomStrideConv, kernel, case.stride)
        out = layer(grid)
        starts = out.trail.steps[-1].starts
        expected = at_starts(dense.conv(x, layer.weight, kernel, ones), starts) + bias
        reached = at_starts(dense.reached(mask, kernel, ones), starts)
        dense.assert_matches(out, expected, reached, [rows, *layer.parameters()])

        corners = [n - k + 1 for n, k in zip(case.fine, kernel, strict=True)]
        placed = from_starts(out.to_dense(), starts, corners)
        unpool = build(sparse.Unpool(case.dims, kernel, case.stride))
        dense.assert_matches(unpool(out), dense.copy_up(placed, kernel, ones), mask, [rows])
        case.in_channels = case.out_channels
        deconv, up_bias = case.conv(sparse.Deconv, kernel, case.stride)
        expected = dense.conv_transpose(placed, deconv.weight, kernel, ones) + up_bias
        dense.assert_matches(deconv(out), expected, mask, [rows, *deconv.parameters()])

        expected = dense.conv(x, layer.weight, kernel, case.stride) + bias
        reached = dense.reached(mask, kernel, case.stride)
        dense.assert_matches(layer.eval()(grid), expected, reached, [rows])


def test_random_stride_max_pool(cases, dense):
    for case in cases:
        grid, x, mask, rows = case.grid(case.fine)
        layer = build(sparse.RandomStrideMaxPool(case.dims, case.kernel, case.stride))
        lowered, ones = x.masked_fill(~mask, -math.inf), [1] * case.dims
        highest = dense.windows(lowered, case.kernel, ones).amax(0)
        reached = dense.reached(mask, case.kernel, ones)
        out = layer(grid)
        regular = [torch.arange(n) * s for n, s in zip(case.coarse, case.stride, strict=True)]
        for y, starts in [(out, out.trail.steps[-1].starts), (layer.eval()(grid), regular)]:
            dense.assert_matches(y, at_starts(highest, starts), at_starts(reached, starts), [rows])


def test_random_strides_are_a_shuffle_of_three_gaps_for_each_axis():
    grid = sparse.from_points([[0, 0]], torch.ones(1, 1), (40, 40))
    layer = build(sparse.RandomStrideMaxPool(2, 2))
    out = gt.forward(layer, grid, generator=torch.Generator().manual_seed(0))
    starts = out.trail.steps[-1].starts
    for start in starts:
        assert start[0] == 0
        assert sorted(start.diff().tolist()) == [1] * 6 + [2] * 7 + [3] * 6
    assert not torch.equal(*starts)


def test_rowwise_layers(cases, dense):
    for case in cases:
        grid, x, mask, rows = case.grid(case.coarse)
        linear = build(sparse.Linear(case.in_channels, 5)).double()
        norm = build(sparse.LayerNorm(case.in_channels)).double()
        last = x.movedim(1, -1)
        for layer, expected in [
            (linear, last @ linear.weight.T + linear.bias),
            (norm, torch.layer_norm(last, [case.in_channels], norm.weight, norm.bias)),
            (build(sparse.ReLU()), last.relu()),
            (build(sparse.LeakyReLU(0.3)), torch.nn.functional.leaky_relu(last, 0.3)),
            (build(sparse.ELU()), torch.nn.functional.elu(last)),
            (build(sparse.GELU()), torch.nn.functional.gelu(last)),
            (build(sparse.SiLU()), last * last.sigmoid()),
            (build(sparse.Sigmoid()), last.sigmoid()),
            (build(sparse.Tanh()), last.tanh()),
            (build(sparse.Rowwise(torch.nn.Softmax(-1))), last.softmax(-1)),
        ]:
            leaves = [rows, *layer.parameters()]
            dense.assert_matches(layer(grid), expected.movedim(-1, 1), mask, leaves)


def test_batch_norm_sees_only_the_active_sites(cases, dense):
    for case in cases:
        grid, x, mask, rows = case.grid(case.fine)
        layer = build(sparse.BatchNorm(case.in_channels)).double()
        others, count = [0, *range(2, x.ndim)], mask.sum().clamp(min=1)
        centred = (x - x.sum(others, keepdim=True) / count) * mask
        variance = centred.square().sum(others, keepdim=True) / count
        scale, shift = (p.view(-1, *[1] * case.dims) for p in (layer.weight, layer.bias))
        expected = centred / (variance + layer.eps).sqrt() * scale + shift
        dense.assert_matches(layer(grid), expected, mask, [rows, *layer.parameters()])
        assert layer.running_var.isfinite().all()


def test_sums_products_and_concatenation(cases, dense):
    for case in cases:
        a, x, x_mask, x_rows = case.grid(case.coarse)
        b, y, y_mask, y_rows = case.grid(case.coarse)
        gate = torch.randn(case.batch_size, case.in_channels, *[1] * case.dims, dtype=x.dtype)
        leaves = [x_rows, y_rows]
        for out, expected in [
            (a + b, x + y),
            (a - b, x - y),
            (a * b, x * y),
            (sum([-a, gate * b / 2]), gate * y / 2 - x),
            (torch.cat([a, b], dim=1), torch.cat([x, y], dim=1)),
        ]:
            dense.assert_matches(out, expected, x_mask | y_mask, leaves)
        joined = sparse.cat([a, b])
        dense.assert_matches(joined, torch.cat([x, y]), torch.cat([x_mask, y_mask]), leaves)


def test_conversions(cases, dense):
    for case in cases:
        grid, x, mask, rows = case.grid(case.coarse)
        for out in [
            grid,
            sparse.from_dense(x),
            sparse.from_coo(grid.to_coo()),
            sparse.from_coo(x.to_sparse()),
        ]:
            dense.assert_matches(out, x, mask, [rows])
        dense.assert_same_function(grid.to_coo().to_dense(), x.movedim(1, -1), [rows])
        dense.assert_matches(build(sparse.Sparsify())(grid), x, mask & (x[:, :1] > 0), [rows])


@pytest.mark.parametrize("dims", [5, 6])
def test_five_and_six_dims(make_case, dense, dims):
    case = make_case(3, dims)
    grid, x, mask, rows = case.grid(case.fine)
    layer, bias = case.conv(sparse.SubmanifoldConv, case.kernel)
    expected = dense.submanifold(x, layer.weight, case.kernel) + bias
    dense.assert_matches(layer(grid), expected, mask, [rows, *layer.parameters()])
    layer, bias = case.conv(sparse.Conv, case.kernel, case.stride)
    expected = dense.conv(x, layer.weight, case.kernel, case.stride) + bias
    reached = dense.reached(mask, case.kernel, case.stride)
    dense.assert_matches(layer(grid), expected, reached, [rows, *layer.parameters()])


def test_a_grid_large_enough_to_be_split_between_threads(threads):
    generator = torch.Generator().manual_seed(0)
    mask = torch.rand(1, 1, 160, 200, generator=generator) < 0.8
    x = (torch.randn(1, 8, 160, 200, generator=generator).double() * mask).requires_grad_()
    layer = build(sparse.SubmanifoldConv(2, 8, 8, 3, bias=False)).double()
    weight = layer.weight.permute(1, 3, 2, 0).reshape(8, 8, 3, 3)
    results = []
    for y in (layer(sparse.from_dense(x)).to_dense(), torch.conv2d(x, weight, padding=1) * mask):
        x_grad, weight_grad = torch.autograd.grad(y.square().sum(), [x, layer.weight])
        results.append((y, x_grad * mask, weight_grad))
    torch.testing.assert_close(*results)


def test_a_line_of_few_sites_beside_a_full_one(dense):
    x = torch.ones(1, 1, 3, 100)
    x[..., 1, 1:-1] = 0
    layer = build(sparse.SubmanifoldConv(2, 1, 1, 3))
    expected = dense.submanifold(x, layer.weight, (3, 3))
    dense.assert_matches(layer(sparse.from_dense(x)), expected, x > 0, [layer.weight])
