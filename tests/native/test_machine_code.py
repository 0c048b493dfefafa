"""What nvcc makes of the CUDA kernels, for compute capability 9.0."""

import re
import shutil
import subprocess

import pytest
from native_build import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")]

KERNELS = ["grouping", "nms", "soft_nms", "region_pool", "pooled_mlp", "roi_align"]


@pytest.fixture(scope="module", params=KERNELS)
def compiled(request, tmp_path_factory):
    """The assembler's report and the PTX of one file, with the flags of CMakeLists.txt."""
    folder, name = tmp_path_factory.mktemp("nvcc"), request.param
    exact = re.search(r"set\(exact_kernels (.*?)\)", (ROOT / "CMakeLists.txt").read_text(), re.S)[1].split()
    flags = ["-std=c++17", "-O3", "-arch=sm_90", f"--fmad={str(name not in exact).lower()}", "-Xptxas=-v"]
    command = ["nvcc", *flags, "-cubin", "--keep", f"-I{ROOT}/csrc", ROOT / f"csrc/cuda/{name}.cu"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return run.stderr, (folder / f"{name}.ptx").read_text()


def test_no_kernel_spills_or_has_a_stack_frame(compiled):
    sizes = re.findall(r"(\d+) bytes (?:stack frame|spill)", compiled[0])
    assert sizes and set(sizes) == {"0"}, compiled[0]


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


def test_float32_kernels_have_no_float64_in_their_inner_loops(compiled):
    """Bounds of regions and bins are placed in float64, once each, outside the loops over columns."""
    of_float32 = re.compile(r"\w+?(If(?!d)|INS_4Half|INS_8BFloat16)")  # the first template argument, mangled
    kernels = [code for code in compiled[1].split(".entry ")[1:] if of_float32.match(code)]
    # That kernel only places regions, and has no loop over columns.
    kernels = [code for code in kernels if "write_changes" not in code[:200]]
    loops = [(code.split("(")[0], loop) for code in kernels for loop in innermost_loops(code)]
    assert loops
    assert not {name for name, loop in loops if ".f64" in loop}
