"""What nvcc makes of the CUDA kernels, for compute capability 9.0."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from native_build import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")]

KERNELS = sorted(path.stem for path in ROOT.glob("csrc/cuda/*.cu") if path.stem != "runtime")
OF_FLOAT32 = re.compile(r"\w+?(If(?!d)|INS_4Half|INS_8BFloat16)")  # the first template argument, mangled


@cache
def compiled(name):
    """The assembler's report and the PTX of one file, with the flags of CMakeLists.txt."""
    exact = re.search(r"set\(exact_kernels (.*?)\)", (ROOT / "CMakeLists.txt").read_text(), re.S)[1].split()
    flags = ["-std=c++17", "-O3", "-arch=sm_90", f"--fmad={str(name not in exact).lower()}", "-Xptxas=-v"]
    command = ["nvcc", *flags, "-cubin", "--keep", f"-I{ROOT}/csrc", ROOT / f"csrc/cuda/{name}.cu"]
    with TemporaryDirectory() as folder:
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        return run.stderr, Path(folder, f"{name}.ptx").read_text()


def kernels_in(name):
    return compiled(name)[1].split(".entry ")[1:]


@pytest.mark.parametrize("name", KERNELS)
def test_no_kernel_spills_or_has_a_stack_frame(name):
    report = compiled(name)[0]
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", report)) == {"0"}, report


def test_only_the_gradient_of_roi_align_adds_floats_atomically():
    """Those of NMS, and of the barrier in the sort, are of integers, whose order does not matter."""
    types = {
        name: set(re.findall(r"\s(?:atom|red)\.\S*([a-z])\d\d\s", compiled(name)[1])) for name in KERNELS
    }
    assert {name for name in KERNELS if types[name]} == {"grouping", "nms", "soft_nms", "sort", "roi_align"}
    assert {name for name in KERNELS if "f" in types[name]} == {"roi_align"}


def test_the_fused_head_takes_about_one_shuffle_an_output():
    """Heads of up to 8 outputs, and of up to 32. No loop but the one over windows holds a shuffle."""
    kernels = list(filter(OF_FLOAT32.match, kernels_in("pooled_mlp")))
    assert {code.count("shfl.sync") for code in kernels} == {9, 31}
    assert not [loop for code in kernels for loop in innermost_loops(code) if "shfl.sync" in loop]


def innermost_loops(code):
    """The text from a label to a later jump back to it, where that holds no other such stretch."""
    labels = {found[1]: found.start() for found in re.finditer(r"^(\$\w+):", code, re.M)}
    jumps = [(labels[found[1]], found.end()) for found in re.finditer(r"bra(?:\.uni)?\s+(\$\w+);", code)]
    loops = {start: end for start, end in jumps if start < end}
    return [
        code[start:end]
        for start, end in loops.items()
        if not any(start < s and e <= end for s, e in loops.items())
    ]


@pytest.mark.parametrize("name", ["grouping", "nms", "soft_nms", "region_pool", "pooled_mlp", "roi_align"])
def test_float32_kernels_have_no_float64_in_their_inner_loops(name):
    """Bounds of regions and bins are placed in float64, once each, outside the loops over columns."""
    # write_changes only places regions, and has no loop over columns.
    kernels = [
        code for code in filter(OF_FLOAT32.match, kernels_in(name)) if "write_changes" not in code[:200]
    ]
    loops = [(code.split("(")[0], loop) for code in kernels for loop in innermost_loops(code)]
    assert loops
    assert not {kernel for kernel, loop in loops if ".f64" in loop}
