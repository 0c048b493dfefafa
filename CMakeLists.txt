cmake_minimum_required(VERSION 3.24)
project(cbr_fast LANGUAGES CXX)

set(CBR_CUDA AUTO CACHE STRING "Build the CUDA kernels: ON, OFF, or AUTO for whenever nvcc is found")
option(CBR_NATIVE_TESTS "Build the CUDA kernels for the host instead, as tests/native describes" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

set(kernels prefix_sums region_pool pooled_mlp roi_align segment_max tiou match segment_vote nms soft_nms runtime)
# These compare with thresholds, so they must round alike on every device: no fused multiply-add.
set(exact_kernels roi_align tiou match segment_vote nms soft_nms evaluation)

foreach(kernel ${kernels})
  list(APPEND cpu_sources ${PROJECT_SOURCE_DIR}/csrc/cpu/${kernel}.cpp)
  list(APPEND cuda_sources ${PROJECT_SOURCE_DIR}/csrc/cuda/${kernel}.cu)
endforeach()
foreach(kernel ${exact_kernels})
  set_source_files_properties(csrc/cpu/${kernel}.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
  set_source_files_properties(csrc/cuda/${kernel}.cu PROPERTIES COMPILE_OPTIONS --fmad=false)
endforeach()

if(CBR_CUDA STREQUAL AUTO)
  include(CheckLanguage)
  check_language(CUDA)
  set(CBR_CUDA ${CMAKE_CUDA_COMPILER})
endif()
if(CBR_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(choose_architectures TRUE)
  endif()
  enable_language(CUDA)
  if(choose_architectures)
    # Every major architecture from 6.0, the first with float64 atomics, and PTX for those still to come.
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "75|[6-9]0|1[0-9]0" majors "${known}")
    list(SORT majors COMPARE NATURAL)
    list(POP_BACK majors newest)
    list(TRANSFORM majors APPEND -real)
    set(CMAKE_CUDA_ARCHITECTURES ${majors} ${newest})
  endif()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
include_directories(csrc)
# Without -fno-trapping-math, a loop that divides under a condition does not vectorise.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-fopenmp-simd;-fno-trapping-math;-fno-math-errno>")
# GCC's unroll-and-jam turns the vectorised pooling loop back into scalar code, at several times the cost.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-loop-unroll-and-jam>)
pybind11_add_module(_C NO_EXTRAS csrc/bindings.cpp csrc/cpu/evaluation.cpp csrc/cpu/grouping.cpp
                    csrc/cpu/values.cpp ${cpu_sources})

if(CBR_CUDA)
  string(REPLACE "-real" "" architectures "${CMAKE_CUDA_ARCHITECTURES}")
  string(REPLACE ";" " " architectures "${architectures}")
  target_sources(_C PRIVATE ${cuda_sources})
  target_compile_definitions(_C PRIVATE
                             CBR_CUDA_BUILD="${CMAKE_CUDA_COMPILER_VERSION}, for architectures ${architectures}")
  # Linked statically, the module imports on machines with no driver or toolkit.
  set_target_properties(_C PROPERTIES CUDA_RUNTIME_LIBRARY Static)
elseif(CBR_NATIVE_TESTS)
  add_subdirectory(tests/native)
endif()
