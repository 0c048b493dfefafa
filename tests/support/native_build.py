"""Builds the core with the CUDA kernels compiled for the host (see tests/native)."""

import ctypes
import importlib.util
import os
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]


def build(target, sanitizers=None):
    import pybind11

    folder = (
        ROOT
        / "build"
        / f"cuda-on-host-{sys.implementation.cache_tag}-{sanitizers or 'plain'}".replace(",", "-")
    )
    flags = f"-O1 -g1 -fsanitize={sanitizers} -fno-sanitize-recover=all" if sanitizers else "-O1"
    settings = {
        "CBR_CUDA": "OFF",
        "CBR_NATIVE_TESTS": "ON",
        "CMAKE_BUILD_TYPE": "Tests",
        "CMAKE_CXX_FLAGS": flags,
        "Python_EXECUTABLE": sys.executable,
        "pybind11_DIR": pybind11.get_cmake_dir(),
    }
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    environment["PATH"] = sysconfig.get_path("scripts") + os.pathsep + environment["PATH"]
    configure = [
        "-GNinja",
        f"-S{ROOT}",
        f"-B{folder}",
        *(f"-D{name}={value}" for name, value in settings.items()),
    ]
    for arguments in (configure, ["--build", folder, "--target", target]):
        subprocess.run(["cmake", *arguments], check=True, env=environment)
    return folder


def load_core(sanitizers=None):
    path = build("_C", sanitizers) / f"_C{sysconfig.get_config_var('EXT_SUFFIX')}"
    spec = importlib.util.spec_from_file_location("cuda_on_host._C", path)
    core = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(core)
    return core


class Counts(ctypes.Structure):
    """What the stand-in has run, as tests/native/cuda_on_host/scheduler.h defines it."""

    _fields_ = tuple(
        (name, ctypes.c_uint64) for name in ("launches", "waits", "chain", "work", "multiprocessors")
    )


def counts_of(core):
    """A live view, which may be written to."""
    find = ctypes.CDLL(core.__file__).cuda_on_host_counts
    find.restype = ctypes.POINTER(Counts)
    return find().contents


@contextmanager
def multiprocessors(core, count):
    def use(count):
        counts_of(core).multiprocessors = count
        core.cuda.use_stream(0, 0)  # which is when the kernels ask for that number

    use(count)
    try:
        yield
    finally:
        use(1)
