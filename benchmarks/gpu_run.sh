#!/usr/bin/env bash
# One run on a GPU machine, with no network: build, test, sanitize, benchmark. It keeps going past a failing
# part, and the parts' time limits add up to under 10 minutes.
#
#   benchmarks/gpu_run.sh prepare      where there is a network: puts the pure-Python tools in build/gpu-tools
#   benchmarks/gpu_run.sh [OUT]        writes logs, status.json and gpu.json to OUT (default: gpu-run)
#   benchmarks/gpu_run.sh rehearse [OUT]   the same without a GPU, where the tests skip
#
# The machine needs Python 3.11 or later, torch, NumPy, nvcc and g++. Peers that it lacks are reported as absent.
set -uo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/build/gpu-tools

if [ "${1:-}" = prepare ]; then
  python -m pip install -q --upgrade --target "$tools" pytest pytest-benchmark pybind11 tqdm safetensors ninja cmake || exit
  # These are most of CMake's size, and the folder may have to be copied to the machine.
  rm -rf "$tools"/cmake/data/{bin/{ctest,cpack,ccmake,cmake-gui},doc,man,share/*/Help}
  exit
fi

rehearse=()
if [ "${1:-}" = rehearse ]; then
  rehearse=(--rehearse)
  architecture=90
  shift
else
  export CBR_REQUIRE_CUDA=1 # a skipped CUDA test is a failure
  architecture=$(python -c "import torch; print('%d%d' % torch.cuda.get_device_capability())")
fi
out=$(realpath -m "${1:-gpu-run}")
mkdir -p "$out"
export PYTHONPATH=$out/package:$tools${PYTHONPATH:+:$PYTHONPATH}
export PATH=$tools/cmake/data/bin:$tools/bin:$PATH:/usr/local/cuda/bin
export PYTHONSAFEPATH=1 # so that the fresh build is imported, and not the checkout

statuses=()
failed=0
part() { # an interrupt, unlike a plain kill, lets pytest save what has finished
  local name=$1 limit=$2 began=$SECONDS
  shift 2
  timeout --signal=INT --kill-after=5 "$limit" "$@" >"$out/$name.log" 2>&1
  local status=$?
  [ $status = 0 ] || failed=1
  echo "$name: exit status $status after $((SECONDS - began)) s: $(tail -n 1 "$out/$name.log")"
  statuses+=("\"$name\": $status")
  (IFS=,; echo "{${statuses[*]}}") >"$out/status.json"
}

build() {
  set -e
  mkdir -p "$1/package"
  cp -r cbr_fast "$1/package"
  rm -f "$1"/package/cbr_fast/*.so
  cmake --fresh -GNinja -S. -Bbuild/gpu -DCBR_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES="$2" -DCMAKE_CUDA_FLAGS="-lineinfo -Xptxas=-v" \
    -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$1/package/cbr_fast" -DPython_EXECUTABLE="$(command -v python)" \
    -Dpybind11_DIR="$(python -m pybind11 --cmakedir)"
  cmake --build build/gpu
  python -m cbr_fast.cli info
}
export -f build

pytest=(python -m pytest -q -p no:cacheprovider)
kernels=("${pytest[@]}" tests/ops -k "gpu and (reference or layers or hostile)")
part build 90 bash -c 'build "$@"' - "$out" "$architecture"
part tests 150 "${pytest[@]}" tests/ops tests/model tests/training tests/compat tests/metrics -m "slow or not slow" -k "gpu or (cuda and not build)"
part benchmarks 190 "${pytest[@]}" benchmarks/test_gpu.py "${rehearse[@]}" --benchmark-json="$out/gpu.json"
# Without torch's caching allocator, each tensor is an allocation of its own, whose bounds are checked.
PYTORCH_NO_CUDA_MEMORY_CACHING=1 part memcheck 75 \
  compute-sanitizer --tool memcheck --error-exitcode 1 --kernel-name kns=cbr "${kernels[@]}"
part racecheck 60 compute-sanitizer --tool racecheck --error-exitcode 1 --kernel-name kns=cbr "${kernels[@]}"
rm -rf "$out/package"
exit $failed
