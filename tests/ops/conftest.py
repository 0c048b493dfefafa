import pytest

from cbr_fast.ops import crossover


@pytest.fixture(autouse=True)
def cuda_kernels_at_any_size(monkeypatch):
    """Otherwise a GPU would hand these small inputs to the CPU kernels."""
    for op, sizes in crossover.CUDA_SIZES.items():
        monkeypatch.setitem(crossover.CUDA_SIZES, op, range(sizes.stop))
