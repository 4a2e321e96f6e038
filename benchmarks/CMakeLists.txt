# Each of these is built only when it is named: cmake --build --preset release --target bench_kernels

add_executable(measure_ulp EXCLUDE_FROM_ALL measure_ulp.cpp)
isonnx_configure(measure_ulp)
target_link_libraries(measure_ulp PRIVATE isonnx)

find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(bench_kernels EXCLUDE_FROM_ALL kernels.cpp)
  isonnx_configure(bench_kernels)
  target_link_libraries(bench_kernels PRIVATE isonnx benchmark::benchmark)
endif()
