"""What the tests of derivatives share."""

import numpy as np
from numpy.testing import assert_allclose

import taichi as ti


def variable(values, **options):
    values = np.asarray(values, float)
    made = ti.field(float, values.shape, needs_grad=True, needs_dual=True, **options)
    made.from_numpy(values)
    return made


def gradient(x, loss, *calls, **options):
    with ti.ad.Tape(loss, **options):
        for call in calls:
            call()
    return x.grad.to_numpy()


def differences(x, loss, call, step=1e-6):
    start, slopes = x.to_numpy(), []
    for at in np.ndindex(start.shape):
        ends = []
        for sign in (1, -1):
            moved = start.copy()
            moved[at] += sign * step
            x.from_numpy(moved)
            loss.fill(0)
            call()
            ends.append(loss[None])
        slopes.append((ends[0] - ends[1]) / (2 * step))
    x.from_numpy(start)
    return np.reshape(slopes, start.shape)


def forward_slopes(x, loss, call):
    slopes = []
    for seed in np.eye(x.to_numpy().size):
        with ti.ad.FwdMode(loss, x, seed):
            call()
        slopes.append(loss.dual[None])
    return np.reshape(slopes, x.to_numpy().shape)


def assert_all_modes_agree(x, loss, call, tolerance=1e-6):
    expected = differences(x, loss, call)
    assert np.abs(expected).max() > 0.01
    assert_allclose(gradient(x, loss, call), expected, tolerance, tolerance)
    assert_allclose(forward_slopes(x, loss, call), expected, tolerance, tolerance)


@ti.kernel
def add_products(loss: ti.template(), x: ti.template(), y: ti.template()):
    for i in x:
        loss[None] += x[i] * y[i]


@ti.kernel
def add_up(loss: ti.template(), x: ti.template()):
    for i in x:
        loss[None] += x[i]


@ti.kernel
def add_twice(target: ti.template(), source: ti.template()):
    for i in target:
        target[i] += 2 * source[i]
