import os
import platform
import subprocess

import native_build
import pytest

pytestmark = pytest.mark.skipif(
    not os.environ.get("CBR_RACES"), reason="set CBR_RACES=1 to run the thread sanitizer"
)


def run_driver(*arguments):
    driver = native_build.build("race_driver", "thread") / "tests/native/race_driver"
    # The sanitizer's fixed address ranges clash with the wide address randomisation of newer kernels.
    return subprocess.run(
        ["setarch", platform.machine(), "-R", driver, *arguments], capture_output=True, text=True
    )


def test_the_cuda_kernels_have_no_races():
    run = run_driver()
    assert (run.returncode, run.stdout) == (0, "finished\n"), run.stderr


def test_a_planted_race_is_caught():
    assert "data race" in run_driver("planted").stderr
