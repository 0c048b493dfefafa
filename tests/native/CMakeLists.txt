# Compiles the CUDA kernels' own source for the CPU, against the stand-in in cuda_on_host/.
add_library(cuda_on_host STATIC ${cuda_sources} cuda_on_host/scheduler.cpp)
set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
target_include_directories(cuda_on_host PUBLIC cuda_on_host)
# Kernels read packs through cast pointers.
target_compile_options(cuda_on_host PRIVATE -fno-strict-aliasing -ffp-contract=off
                                            -Wno-unknown-pragmas)
if(NOT CMAKE_CXX_FLAGS MATCHES "sanitize")
  # The scheduler counts these kernels' basic blocks, for tests/native/test_steps.py.
  list(FILTER cuda_sources INCLUDE REGEX "/(grouping|nms|soft_nms)[.]cu$")
  set_source_files_properties(${cuda_sources} PROPERTIES COMPILE_OPTIONS -fsanitize-coverage=trace-pc)
endif()

target_link_libraries(_C PRIVATE cuda_on_host)
target_compile_definitions(_C PRIVATE CBR_CUDA_BUILD="on the host")

add_executable(race_driver EXCLUDE_FROM_ALL race_driver.cpp)
target_link_libraries(race_driver PRIVATE cuda_on_host)
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  set_source_files_properties(cuda_on_host/scheduler.cpp PROPERTIES COMPILE_OPTIONS
                              "-fno-sanitize=thread;-DCUDA_ON_HOST_TSAN")
endif()
