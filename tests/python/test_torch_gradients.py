"""Gradients that pass between kernels and PyTorch."""

import pytest

import taichi as ti

pytestmark = pytest.mark.usefixtures("doubles")


def test_the_torch_function():
    torch = pytest.importorskip("torch")

    @ti.kernel
    def pairs(x: ti.types.ndarray(), power: int, w: ti.types.ndarray(), y: ti.types.ndarray()):
        for i in y:
            y[i] = w[i] * (x[i + 1] - x[i]) ** power

    function = ti.ad.torch_function(pairs, y=lambda x, *_: len(x) - 1)
    x, w = (torch.rand(n, dtype=torch.float64, requires_grad=True) for n in (6, 5))
    assert torch.allclose(function(x, 3, w), w * x.diff() ** 3)
    assert torch.autograd.gradcheck(lambda x, w: function(2 * x, 3, w), (x, w))
    assert torch.autograd.gradcheck(lambda x: function(x, 2, w.detach()), (x,))


def test_a_torch_function_may_not_write_to_an_input_with_a_gradient():
    torch = pytest.importorskip("torch")

    @ti.kernel
    def triple(x: ti.types.ndarray(), y: ti.types.ndarray()):
        for i in y:
            x[i] *= 3
            y[i] = x[i]

    with pytest.raises(ti.TaichiGradientError, match="its input `x`"):
        ti.ad.torch_function(triple, y=(2,))(torch.ones(2, requires_grad=True) + 1)


@ti.kernel
def add_squares(source: ti.types.ndarray(), target: ti.types.ndarray()):
    for i in source:
        target[i % target.shape[0]] += source[i] ** 2


def test_slices_and_results_of_torch_that_are_kept_get_their_gradients():
    torch = pytest.importorskip("torch")
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    loss, states = (torch.zeros(shape, requires_grad=True) for shape in (1, (2, 2)))
    doubled, columns = 2 * x, [states[:, 0], states[:, 1]]
    with ti.ad.Tape(loss):
        add_squares(doubled, columns[0])
        add_squares(columns[0], columns[1])
        add_squares(columns[1], loss)
        add_squares(x.detach()[1:], loss)
    doubled.backward(doubled.grad)
    assert x.grad.tolist() == [8 * 2**8, 8 * 4**8 / 2]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("slice", "would be lost"),
        ("product", "would be lost"),
        ("overlap", "shares elements"),
        ("computed", "computed by PyTorch"),
        ("in place", "changed in place"),
    ],
)
def test_a_gradient_that_would_stop_at_a_tensor_is_refused(case, words):
    torch = pytest.importorskip("torch")
    x, y, loss = (torch.ones(n, requires_grad=True) for n in (3, 3, 1))
    head = y[:2]
    first, last = {
        "slice": (y, lambda: x[1:]),
        "product": (y, lambda: 2 * x),
        "overlap": (head, lambda: y),
        "computed": (y, lambda: (y + 1).sin()[1:]),
        "in place": (y, lambda: (y.detach().mul_(2), y)[1]),
    }[case]
    message = rf'test_torch_gradients.py", line \d+\n.*{words}'
    with pytest.raises(ti.TaichiGradientError, match=message), ti.ad.Tape(loss):
        add_squares(x, first)
        add_squares(last(), loss)


def test_a_torch_function_of_positional_only_parameters():
    torch = pytest.importorskip("torch")

    @ti.kernel
    def square(y: ti.types.ndarray(), x: ti.types.ndarray(), /):
        for i in y:
            y[i] = x[i] ** 2

    x = torch.tensor([2.0, 3.0], dtype=torch.float64, requires_grad=True)
    ti.ad.torch_function(square, y=2)(x).sum().backward()
    assert x.grad.tolist() == [4, 6]
