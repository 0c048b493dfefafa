"""These tests need the pretend GPU, and so a process of their own: tests/test_pretend_gpu.py starts it."""

import sys

import pytest

collect_ignore_glob = [] if "pretend_gpu" in sys.modules else ["test_*.py"]


@pytest.fixture
def cuda_kernels(host_core, monkeypatch):
    """The CUDA kernels' own source runs, on the host, which is slow."""
    monkeypatch.setattr(sys.modules["pretend_gpu"].machine, "core", host_core)
