"""Drives CMakeLists.txt, which alone describes the native build."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class CMakeBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        settings = {
            "CBR_CUDA": os.environ.get("CBR_CUDA", "AUTO"),
            "CMAKE_LIBRARY_OUTPUT_DIRECTORY": Path(self.get_ext_fullpath(ext.name)).resolve().parent,
            "Python_EXECUTABLE": sys.executable,
            "pybind11_DIR": pybind11.get_cmake_dir(),
        }
        defines = [f"-D{name}={value}" for name, value in settings.items()]
        defines += shlex.split(os.environ.get("CMAKE_ARGS", ""))
        # --fresh: a cache from an earlier install names tools in a build environment that is gone.
        subprocess.run(["cmake", "--fresh", "-GNinja", "-S.", f"-B{self.build_temp}", *defines], check=True)
        subprocess.run(["cmake", "--build", self.build_temp], check=True)


setup(ext_modules=[Extension("cbr_fast._C", sources=[])], cmdclass={"build_ext": CMakeBuild})
