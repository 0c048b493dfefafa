#!/usr/bin/env bash
# Checks and times the CUDA path on a GPU machine with no network. A call keeps going past a part that fails,
# and ends within 10 minutes. It writes only logs and JSON to OUT (default: gpu-run).
#
#   benchmarks/gpu_run.sh [OUT]            builds, then runs the tests, `cbr demo` and the benchmarks
#   benchmarks/gpu_run.sh sanitize [OUT]   builds, then runs the ops' tests under compute-sanitizer's four tools
#   benchmarks/gpu_run.sh rehearse [OUT]   the first call without a GPU, where the CUDA tests skip
#   benchmarks/gpu_run.sh prepare [VERSION [PACKAGE...]]
#       where there is a network: puts what that machine lacks (default: msgspec and loky) in build/gpu-tools,
#       for its version of Python (default: 3.12). Copy that folder along with the checkout.
#
# The machine needs nvcc, g++, CMake, Ninja, and Python 3.11 or later with torch, NumPy, pybind11, pytest,
# pytest-xdist and pytest-benchmark. The detector's parts also need msgspec, loky, pyarrow, h5py, safetensors and
# tqdm. Absent peers are skipped, and so is extraction without transformers or av.
set -uo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/build/gpu-tools

mode=run
case "${1:-}" in prepare | rehearse | sanitize) mode=$1 && shift ;; esac
if [ $mode = prepare ]; then
  packages=("${@:2}")
  [ $# -gt 1 ] || packages=(msgspec loky)
  exec python -m pip install -q --upgrade --target "$tools" --only-binary=:all: --python-version "${1:-3.12}" \
    --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 "${packages[@]}"
fi

rehearse=()
if [ $mode = rehearse ]; then
  rehearse=(--rehearse)
  architecture=90
else
  export CBR_REQUIRE_CUDA=1 # a skipped CUDA test is a failure
  architecture=$(python -c "import torch; print('%d%d' % torch.cuda.get_device_capability())")
fi
out=$(realpath -m "${1:-gpu-run}")
mkdir -p "$out"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PYTHONPATH=$scratch/package${PYTHONPATH:+:$PYTHONPATH}
[ $mode = rehearse ] || PYTHONPATH+=:$tools
export PATH=$PATH:$tools/bin:/usr/local/cuda/bin
export PYTHONPYCACHEPREFIX=$scratch/bytecode PYTHONDONTWRITEBYTECODE= # torch may have been installed without any
export PYTHONSAFEPATH=1 # so that the fresh build is imported, and not the checkout

part() { # an interrupt, unlike a plain kill, lets pytest save what has finished
  local name=$1 limit=$2 began=$SECONDS
  shift 2
  timeout --signal=INT --kill-after=5 "$limit" "$@" >"$out/$name.log" 2>&1
  local status=$?
  [ $status = 0 ] || touch "$scratch/failed"
  echo "$name: exit status $status after $((SECONDS - began)) s: $(tail -n 1 "$out/$name.log")"
}

finish() {
  wait
  [ ! -e "$scratch/failed" ]
  exit
}

build() {
  set -e
  mkdir -p "$1/package"
  cp -r cbr_fast "$1/package"
  rm -f "$1"/package/cbr_fast/*.so
  cmake -GNinja -S. -B"$1/build" -DCBR_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES="$2" -DCMAKE_CUDA_FLAGS="-lineinfo -Xptxas=-v" \
    -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$1/package/cbr_fast" -DPython_EXECUTABLE="$(command -v python)" \
    -Dpybind11_DIR="$(python -m pybind11 --cmakedir)"
  cmake --build "$1/build"
  python -m cbr_fast.cli info
}
export -f build

pytest=(python -m pytest -q -p no:cacheprovider --continue-on-collection-errors -m "not hub")
part build 90 bash -c 'build "$@"' - "$scratch" "$architecture"

if [ $mode = sanitize ]; then
  # Without torch's caching allocator, each tensor is an allocation of its own, whose bounds are checked.
  export PYTORCH_NO_CUDA_MEMORY_CACHING=1
  for tool in memcheck synccheck initcheck racecheck; do
    # initcheck must see torch's kernels write what ours read.
    only_ours=(--kernel-name kns=cbr)
    [ $tool = initcheck ] && only_ours=()
    part $tool 300 compute-sanitizer --tool $tool --error-exitcode 1 "${only_ours[@]}" \
      "${pytest[@]}" tests/ops -k "gpu and not (opcheck or compile or graph or stream or too_large or past_two)" &
  done
  finish
fi

python -c "import msgspec" 2>/dev/null ||
  echo "msgspec is missing, so only the ops' parts can pass: run '$0 prepare' elsewhere, and copy build/gpu-tools."
in_parallel=(env OMP_NUM_THREADS=2 "${pytest[@]}" -n logical --maxprocesses 6 --dist worksteal -p no:benchmark)
part gpu-tests 240 "${in_parallel[@]}" -k gpu tests/{ops,model,detection,training,compat,metrics,video} &
# These name no device, and so take the GPU. The one that is left out needs ELAN's reader.
part command-tests 240 "${in_parallel[@]}" -k "not gpu" -m "not (slow or hub or real_data)" \
  tests/{detection,training,workflows,video} --ignore tests/workflows/test_correcting.py &
part demo 120 python -m cbr_fast.cli demo --out "$scratch/demo" --device "$([ $mode = rehearse ] && echo cpu || echo cuda)" &
wait
part benchmarks $((580 - SECONDS)) "${pytest[@]}" benchmarks/test_gpu_detector.py benchmarks/test_gpu.py \
  "${rehearse[@]}" --benchmark-json="$out/gpu.json" --benchmark-storage="$scratch/storage"
finish
