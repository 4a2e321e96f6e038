# Each of these is built only when it is named: cmake --build --preset release --target bench_kernels

foreach(name instruction_sets measure_float64_ulp measure_ulp session_overheads)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cpp)
  isonnx_configure(${name})
  target_link_libraries(${name} PRIVATE isonnx)
endforeach()

find_package(benchmark QUIET)
if(benchmark_FOUND)
  foreach(name containers kernels loops)
    add_executable(bench_${name} EXCLUDE_FROM_ALL ${name}.cpp)
    isonnx_configure(bench_${name})
    target_link_libraries(bench_${name} PRIVATE isonnx benchmark::benchmark TBB::tbb)
  endforeach()
endif()
