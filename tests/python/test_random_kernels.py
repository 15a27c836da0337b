import pytest
from random_kernels.compare import check


@pytest.mark.only_on("cpu")
@pytest.mark.parametrize("seed", range(120))
def test_every_width_agrees_with_python(seed):
    check(seed)


@pytest.mark.only_on("vulkan", "cuda")
@pytest.mark.parametrize("seed", range(40))
def test_a_gpu_agrees_with_python(seed, arch):
    check(seed, arch)
