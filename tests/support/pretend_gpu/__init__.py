"""A pretend GPU. It holds its data on the CPU, refuses what CUDA refuses, and counts what a GPU pays for.

It cannot be removed from a process, so it is a pytest plugin for a run of its own:

    pytest -p pretend_gpu tests/pretend

It checks the Python around the kernels, never their speed. A torch op counts as one launch, although
some are several. The CPU kernels stand in for the CUDA ones, unless a test asks for `cuda_kernels`.
"""

from pretend_gpu.ledger import counting
from pretend_gpu.patches import install, machine

__all__ = ["counting", "install", "machine"]


def pytest_configure():
    install()
