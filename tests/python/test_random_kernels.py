import pytest
from random_kernels.compare import check


@pytest.mark.parametrize("seed", range(120))
def test_every_width_agrees_with_python(seed):
    check(seed, [{"simd": simd} for simd in ("off", "auto", ("sse4", "avx2")[seed % 2])])
