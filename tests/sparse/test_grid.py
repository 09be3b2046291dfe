import copy
import doctest
import pickle

import pytest
import torch

import gradtyped as gt
from gradtyped import Float, Float64, sparse
from gradtyped.sparse import Grid


def line(cells, values, size=8):
    features = torch.tensor(values, dtype=torch.float32)[:, None]
    return sparse.from_points([[cell] for cell in cells], features, (size,))


@pytest.mark.parametrize("module", [sparse.grid, sparse.points, sparse.conversions])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_a_grid_is_checked_like_its_dense_form():
    grid = sparse.from_points([[1, 2, 1]], torch.ones(1, 5), (3, 4))
    assert gt.check(grid, Float[Grid, "2 5 3 4", gt.Device("cpu"), gt.NoGrad]) is grid
    for wrong in [
        Float[Grid, "2 6 3 4"],
        Float[Grid, "2 5 x x"],
        Float[Grid, "2 5 3"],
        Float64[Grid, "..."],
        Float[Grid, "...", gt.Device("cuda")],
        Float[Grid, "...", gt.RequiresGrad],
        Float[torch.Tensor, "..."],
    ]:
        with pytest.raises(gt.TensorTypeError):
            gt.check(grid, wrong)


def test_from_dense_orders_rows_by_sample_and_gives_no_gradient_to_empty_cells():
    x = torch.zeros(2, 2, 3)
    x[1, 0, 0], x[0, 1, 2] = 1, 2
    grid = sparse.from_dense(x.requires_grad_())
    assert grid.coordinates.tolist() == [[2, 0], [0, 1]]
    grid.features.sum().backward()
    assert x.grad.tolist() == [[[0, 0, 1]] * 2, [[1, 0, 0]] * 2]


def test_from_block(cases, dense):
    for case in cases:
        block = torch.randn(*case.kernel, 2, dtype=torch.float64, requires_grad=True)
        offset = [case.random.randint(-k, n) for k, n in zip(case.kernel, case.coarse, strict=True)]
        # Negative padding crops. The margin keeps it from cropping more than there is.
        axes = zip(offset, case.kernel, case.coarse, strict=True)
        padding = [side for o, k, n in axes for side in (n - o - k + 9, o + 9)][::-1]
        placed = torch.nn.functional.pad(block.movedim(-1, 0)[None], padding)
        placed = placed[(..., *[slice(9, -9)] * case.dims)]
        grid = sparse.from_block(block, case.coarse, offset=offset, threshold=0.8)
        dense.assert_matches(grid, placed, (placed.abs() > 0.8).any(1, keepdim=True), [block])


def test_from_coo_adds_repeats_and_refuses_entries_out_of_bounds():
    def coo(indices):
        return torch.sparse_coo_tensor(indices, torch.ones(2, 1), (2, 3, 1), check_invariants=False)

    assert sparse.from_coo(coo([[1, 1], [2, 2]])).to_dense().tolist() == [[[0, 0, 0]], [[0, 0, 2]]]
    with pytest.raises(ValueError, match=r"entry 1 of x, at \[0, 3\], is outside"):
        sparse.from_coo(coo([[1, 0], [0, 3]]))


def test_keep_preserves_order_and_batch_size():
    grid = sparse.from_points([[5, 0], [1, 1], [3, 0]], torch.ones(3, 1), (8,))
    kept = grid.keep(torch.tensor([True, False, True]))
    assert (kept.coordinates.tolist(), kept.batch_size) == ([[5, 0], [3, 0]], 2)
    with pytest.raises(ValueError, match="3 bools, one per site"):
        grid.keep(torch.tensor([0, 1, 2]))


def test_comparing_and_copying(cases, dense):
    for case in cases:
        left, x, x_mask, x_rows = case.grid(case.coarse)
        right, y, y_mask, y_rows = case.grid(case.coarse)
        ours, theirs = left.coordinates.tolist(), right.coordinates.tolist()
        found = [ours.index(cell) if cell in ours else -1 for cell in theirs]
        assert sparse.find_rows(left, right).tolist() == found
        assert sparse.isin(left, right).tolist() == [cell in theirs for cell in ours]
        assert [rows.tolist() for rows in sparse.compare(left, right)] == [
            [row for row, cell in enumerate(ours) if cell in theirs],
            [theirs.index(cell) for cell in ours if cell in theirs],
            [row for row, cell in enumerate(ours) if cell not in theirs],
            [row for row, cell in enumerate(theirs) if cell not in ours],
        ]
        copied = sparse.copy_features(left, right)
        dense.assert_matches(copied, torch.where(y_mask, y, x), x_mask, [x_rows, y_rows])


def test_equal_sites_in_another_row_order_are_aligned():
    total = line([5, 1], [1, 2]) + line([1, 5], [10, 20])
    assert total.features.flatten().tolist() == [21, 12]


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda a: a + line([1], [1], 9), ValueError, r"add grids of shapes \[1, 1, 8\] and"),
        (lambda a: a + 1, TypeError, "cannot add a Grid and int"),
        (lambda a: a + a.to_dense(), TypeError, "cannot add a Grid and Tensor"),
        (lambda a: a * torch.ones(8), ValueError, r"broadcasts to \[1, 1, 1\]"),
        (lambda a: torch.cat([a, a], dim=-1), ValueError, "not dim 2"),
        (lambda a: torch.relu(a), TypeError, "relu takes tensors, not a sparse Grid"),
        (lambda a: a.with_features(torch.ones(3, 1)), ValueError, r"must be \[2, channels\]"),
        (lambda a: a.with_features(a.features.to("meta")), ValueError, "move the whole grid"),
        (lambda a: sparse.compare(a, line([1], [1], 9)), ValueError, "cannot compare"),
        (lambda a: sparse.from_dense(a.to_coo()), TypeError, "use from_coo"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(line([5, 1], [1, 2]))


def test_to_moves_sites_with_features():
    grid = line([5, 1], [1, 2])
    assert grid.to(torch.float64).sites is grid.sites
    moved = grid.to("meta", torch.float16)
    assert (moved.dtype, moved.shape) == (torch.float16, grid.shape)
    assert moved.device == moved.coordinates.device == torch.device("meta")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda grid: pickle.loads(pickle.dumps(grid))])
def test_a_copy_still_knows_the_way_back(clone):
    down = gt.initialize(sparse.RandomStrideMaxPool(1, 2), 0)(line(range(15, 0, -2), range(8), 16))
    up = gt.initialize(sparse.Unpool(1, 2), 0)
    assert torch.equal(up(clone(down)).to_points(), up(down).to_points())
