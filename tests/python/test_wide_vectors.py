"""Loops that take two registers of lanes, against the same loops with one lane."""

import numpy as np
import pytest

import taichi as ti

pytestmark = pytest.mark.only_on("cpu")


def outcomes(dtype):
    @ti.kernel
    def climb(x: ti.types.ndarray(), y: ti.types.ndarray(), first: int) -> ti.i32:
        total = 0
        for i in range(first, x.shape[0]):
            trips, height = 0, ti.cast(1, dtype)
            while trips < ti.cast(x[i], ti.i32) % 9:
                trips += 1
                if trips == 5 and i % 2 == 0:
                    break
                height += ti.cast(trips, dtype)
                if height > 7:
                    continue
                y[i] = height
            total += trips + ti.cast(height, ti.i32)
        return total

    found = []
    for length in (1, 31, 32, 33, 257):
        x = np.random.default_rng(length).integers(0, 50, length).astype(dtype.numpy)
        y = np.zeros_like(x)
        found += [climb(x, y, length // 9), y]
    return found


@pytest.mark.parametrize("simd", ["auto", "avx2", "sse4"])
@pytest.mark.parametrize("dtype", [ti.u8, ti.i16, ti.f16, ti.f32, ti.u32], ids=str)
def test_ragged_rows_and_early_exits(dtype, simd):
    ti.init(simd="off")
    expected = outcomes(dtype)
    ti.init(simd=simd)
    np.testing.assert_equal(outcomes(dtype), expected)
