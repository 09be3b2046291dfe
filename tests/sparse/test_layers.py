"""The layers as specs, their caches, and the modes that torch runs them in."""

import gc
import weakref

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import gradtyped as gt
from gradtyped import sparse
from gradtyped.sparse import neighbours


def build(*layers):
    return gt.initialize(gt.Stack(*layers), 0)


def cloud(points=60, size=12, channels=2, seed=0, dtype=torch.float32):
    generator = torch.Generator().manual_seed(seed)
    cells = torch.randint(size, (2, points, 2), generator=generator)
    features = torch.randn(2, points, channels, generator=generator).to(dtype)
    return sparse.from_points(cells, features, (size, size))


def network():
    block = gt.Residual(sparse.BatchNorm(4), sparse.ReLU(), sparse.SubmanifoldConv(2, 4, 4, 3))
    below = (sparse.RandomStrideConv(2, 4, 6, 2, 2), sparse.Dropout(), sparse.Deconv(2, 6, 4, 2, 2))
    pooled = (sparse.MaxPool(2, 2), sparse.Unpool(2, 2))
    return gt.Stack(
        gt.Named("stem", sparse.PermutohedralConv(2, 2, 4)),
        gt.Vector(2, block),
        gt.Parallel(below, pooled, join="cat", dim=1),
        gt.Parallel(sparse.Linear(8, 3), sparse.SubmanifoldConv(2, 8, 3, 2), join="sum"),
        sparse.ToPoints(),
    )


def test_a_network_is_a_spec_that_initialises_saves_and_replays(tmp_path):
    def run(model, seed):
        return gt.forward(model, cloud(), generator=torch.Generator().manual_seed(seed))

    spec = network()
    with pytest.raises(gt.UninitializedError):
        spec(cloud())
    model = gt.initialize(spec, 0)
    assert not torch.equal(model[1][0][2].weight, model[1][1][2].weight)
    state = torch.get_rng_state()
    first = run(model, 1)
    assert first.shape == (2, 60, 3)
    assert torch.equal(run(model, 1), first)
    assert not torch.equal(run(model, 2), first)
    assert torch.equal(torch.get_rng_state(), state)

    gt.save(model, tmp_path / "model.safetensors")
    loaded = gt.load(spec, tmp_path / "model.safetensors")
    assert torch.equal(loaded.eval()(cloud()), model.eval()(cloud()))


@pytest.mark.parametrize(
    ("spec", "shape", "variance"),
    [
        (sparse.SubmanifoldConv(2, 64, 32, (3, 2), groups=2), (6, 2, 32, 16), 2 * 2 / (64 * 6)),
        (sparse.Deconv(3, 64, 32, 2, 2, groups=4), (8, 4, 16, 8), 2 * 4 / (64 * 8)),
        (sparse.PermutohedralConv(3, 64, 32, groups=2), (13, 2, 32, 16), 2 / (64 * 13)),
    ],
)
def test_initial_weights(spec, shape, variance):
    layer = gt.initialize(spec, 0)
    assert layer.weight.shape == shape
    assert layer.weight.var().item() == pytest.approx(variance, rel=0.1)
    assert not layer.bias.any()


@pytest.mark.parametrize(
    ("layer", "error", "message"),
    [
        (sparse.SubmanifoldConv(2, 3, 4, 3), gt.TensorTypeError, "in_channels"),
        (sparse.Linear(3, 4), gt.TensorTypeError, "in_channels"),
        (sparse.BatchNorm(3), gt.TensorTypeError, "channels"),
        (sparse.SubmanifoldConv(3, 2, 4, 3), gt.TensorTypeError, "built for 3 spatial dims"),
        (sparse.MaxPool(1, 2), gt.TensorTypeError, "built for 1 spatial dims"),
        (sparse.MaxPool(2, 2, drop_channels=2), gt.TensorTypeError, "has only 2"),
        (sparse.Conv(2, 2, 4, (2, 3), 2), ValueError, "axis 1 of size 12.* size 11 or 13"),
        (sparse.AvgPool(2, 14, 2), ValueError, "axis 0 of size 12.* size 14"),
        (sparse.Deconv(2, 2, 4, 2, 2), ValueError, "never downsampled"),
        ((sparse.MaxPool(2, 2), sparse.Unpool(2, 3, 2)), ValueError, r"down from \(12, 12\)"),
        ((sparse.MaxPool(2, 2), sparse.ToPoints()), ValueError, "undo each downsampling"),
        (sparse.FullConv(2, 2, 2, 1, 2**30), ValueError, "64-bit keys"),
    ],
)
def test_a_grid_that_does_not_fit_is_refused(layer, error, message):
    with pytest.raises(error, match=message):
        build(layer)(cloud())


def test_a_dense_tensor_or_another_dtype_is_refused():
    model = build(sparse.SubmanifoldConv(2, 2, 4, 3))
    with pytest.raises(gt.TensorTypeError, match="Grid"):
        model(cloud().to_dense())
    with pytest.raises(TypeError, match=r"torch.float64 on cpu, but the weight is torch.float32"):
        model(cloud(dtype=torch.float64))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sparse.SubmanifoldConv(16, 32, 3, 1), "number of spatial dims, 1 to 6, got 16"),
        (lambda: sparse.Conv(3, 4, 4, (2, 2), 2), "kernel_size must be .* or 3 of them"),
        (lambda: sparse.MaxPool(3, 2, 0), "stride must be a positive integer"),
        (lambda: sparse.Conv(3, 4, 6, 2, groups=4), r"multiples of groups \(4\)"),
    ],
)
def test_impossible_layers_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_tables_and_coarse_sites_are_built_once_and_shared(monkeypatch):
    built, build_table = [], neighbours._build
    monkeypatch.setattr(neighbours, "_build", lambda *args: built.append(1) or build_table(*args))
    conv = sparse.SubmanifoldConv(2, 2, 2, 3)
    down, up = sparse.Conv(2, 2, 2, 2, 2), sparse.Deconv(2, 2, 2, 2, 2)
    model, grid = build(gt.Vector(2, conv), down, gt.Vector(2, conv), up, conv), cloud()
    model(model(grid)).features.sum().backward()
    assert len(built) == 2
    assert build(down)(grid).sites is build(sparse.MaxPool(2, 2))(grid).sites


def test_two_routes_to_one_size_do_not_collide(dense):
    grid = cloud(points=8)
    routes = [[(2, 2), (2, 2)], [(4, 2), (3, 1)], [(4, 4)], [(8, 2)]]
    coarse = [build(*(sparse.AvgPool(2, *step) for step in route))(grid) for route in routes]
    for route, out in zip(routes, coarse, strict=True):
        assert out.spatial_size == (3, 3)
        expected, masks = grid.to_dense(), [dense.mask(grid)]
        for kernel, stride in route:
            expected = torch.nn.functional.avg_pool2d(expected, kernel, stride)
            masks.append(dense.reached(masks[-1], [kernel] * 2, [stride] * 2))
        for (kernel, stride), mask in zip(route[::-1], masks[-2::-1], strict=True):
            out = build(sparse.Unpool(2, kernel, stride))(out)
            expected = dense.copy_up(expected, [kernel] * 2, [stride] * 2) * mask
            assert torch.equal(dense.mask(out), mask)
            torch.testing.assert_close(out.to_dense(), expected)


def test_one_step_up_can_undo_two_steps_down():
    grid = cloud()
    twice = build(sparse.AvgPool(2, 2), sparse.AvgPool(2, 2), sparse.Unpool(2, 4))(grid)
    once = build(sparse.AvgPool(2, 4), sparse.Unpool(2, 4))(grid)
    torch.testing.assert_close(twice.features, once.features)


def test_tables_are_freed_with_the_grid_without_the_garbage_collector():
    model = gt.initialize(network(), 0)
    gc.disable()
    try:
        grid = cloud()
        model(grid).sum().backward()
        table = neighbours.submanifold_table(grid.sites, neighbours.box_offsets((3, 3)))
        held = [weakref.ref(grid.sites), weakref.ref(table.blocks()[0].bags)]
        del grid, table
        assert [ref() for ref in held] == [None, None]
    finally:
        gc.enable()


def test_sites_far_apart_in_the_largest_grid():
    last = 2**31 - 1
    cells = [[0, 0], [0, last], [1, 0], [last, last - 1], [last, last]]
    grid = sparse.from_points(cells, torch.ones(5, 1), (2**31, 2**31))
    layer = gt.initialize(sparse.SubmanifoldConv(2, 1, 1, 3), 0)
    torch.nn.init.ones_(layer.weight)
    assert layer(grid).features.flatten().tolist() == [2, 1, 2, 2, 2]
    assert len(build(sparse.MaxPool(2, 2))(grid).features) == 3


def test_learned_sparsify_keeps_the_sites_that_score_above_zero():
    grid, layer = cloud(), gt.initialize(sparse.Sparsify(sparse.Linear(2, 1)), 0)
    flags = layer.score(grid).features[:, 0] > 0
    assert 0 < flags.sum() < len(flags)
    assert torch.equal(layer(grid).features, grid.features[flags])


def test_dropout_keeps_every_site_and_stops_in_evaluation():
    grid, layer = cloud(), build(sparse.Dropout(0.5))
    out = gt.forward(layer, grid, generator=torch.Generator().manual_seed(0))
    assert (out.features / grid.features).unique().tolist() == [0, 2]
    assert torch.equal(layer.eval()(grid).features, grid.features)


def test_batch_norm_keeps_torchs_running_statistics():
    grid, ours, theirs = cloud(), build(sparse.BatchNorm(2)), torch.nn.BatchNorm1d(2)
    ours(grid), theirs(grid.features)
    torch.testing.assert_close(ours.eval()(grid).features, theirs.eval()(grid.features))


def test_dense_layers_can_come_before_and_after():
    x = cloud().to_dense()
    assert torch.equal(build(sparse.FromDense(), sparse.ReLU(), sparse.ToDense())(x), x.relu())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("autocast", [False, True])
def test_half_precision(dtype, autocast):
    def run(model, grid):
        out = model(grid)
        grads = torch.autograd.grad(out.features.float().square().mean(), model.parameters())
        return out.dtype, [tensor.float() for tensor in (out.features, *grads)]

    convs = sparse.SubmanifoldConv(2, 2, 4, 3), sparse.Conv(2, 4, 4, 2, 2, groups=2)
    model = build(*convs, sparse.AvgPool(2, 2), sparse.Unpool(2, 2), sparse.Deconv(2, 4, 2, 2, 2))
    _, expected = run(model, cloud())
    with torch.autocast("cpu", dtype, enabled=autocast):
        given = (model, cloud()) if autocast else (model.to(dtype), cloud().to(dtype))
        out_dtype, actual = run(*given)
    assert out_dtype == dtype
    torch.testing.assert_close(actual, expected, atol=0.02, rtol=0.03)


def test_long_sums_do_not_stall_in_bfloat16():
    grid = sparse.from_dense(torch.ones(1, 1, 4096, dtype=torch.bfloat16))
    assert build(sparse.ActivePool("sum"))(grid).item() == 4096


@pytest.fixture
def small_problem():
    grid = cloud(points=5, size=4, dtype=torch.float64)
    model = build(sparse.SubmanifoldConv(2, 2, 2, (2, 3), bias=False)).double()

    def function(features, weight):
        inputs = (grid.with_features(features),)
        return torch.func.functional_call(model, {"0.weight": weight}, inputs).features

    return function, (grid.features.requires_grad_(), model[0].weight)


def test_forward_mode_and_second_derivatives(small_problem):
    assert torch.autograd.gradcheck(*small_problem, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(*small_problem, fast_mode=True)


@pytest.mark.parametrize("transform", [torch.func.jacrev, torch.func.jacfwd])
def test_function_transforms(small_problem, transform):
    function, inputs = small_problem
    actual = transform(function, argnums=(0, 1))(*inputs)
    torch.testing.assert_close(actual, torch.autograd.functional.jacobian(function, inputs))


def test_a_grid_first_seen_in_inference_mode_can_be_trained_on():
    model, grid = gt.initialize(network(), 0).eval(), cloud()
    with torch.inference_mode():
        expected = model(grid)
    actual = model(grid)
    actual.sum().backward()
    assert torch.equal(actual, expected)


def test_checkpointing_replays_random_strides():
    model, grads = gt.initialize(network(), 0), []
    for run in (model, lambda grid: checkpoint(model, grid, use_reentrant=False)):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            grads.append(torch.autograd.grad(run(cloud()).square().sum(), model.parameters()))
    torch.testing.assert_close(*grads)


def test_every_tensor_is_made_on_the_device_of_the_grid():
    model = gt.initialize(network(), 0)
    grow, cells = build(sparse.FullConv(2, 2, 2, 3, 2), sparse.ActivePool()), cloud().coordinates
    features = torch.ones(len(cells), 2)
    with torch.device("meta"):
        grid = sparse.from_points(cells, features, (12, 12))
        total = model(grid).sum() + grow(grid).sum()
        total.backward()
    assert total.isfinite()


def test_a_compiled_model_runs_the_site_dependent_layers_eagerly():
    graphs = []
    model = build(sparse.SubmanifoldConv(2, 2, 2, 3), sparse.ReLU(), sparse.MaxPool(2, 2))
    compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)
    for seed in range(3):
        assert torch.equal(compiled(cloud(seed=seed)).features, model(cloud(seed=seed)).features)
    assert graphs and not any("searchsorted" in graph.code for graph in graphs)
