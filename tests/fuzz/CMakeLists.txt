# libFuzzer targets, which need Clang. scripts/fuzz runs them.
foreach(name IN ITEMS model array)
  add_executable(fuzz_${name} ${name}.cpp)
  isonnx_configure_test(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE isonnx)
  target_compile_options(fuzz_${name} PRIVATE -O1)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_model PRIVATE mutation.cpp)

add_executable(fuzz_seeds seeds.cpp)
isonnx_configure_test(fuzz_seeds)
target_link_libraries(fuzz_seeds PRIVATE isonnx)
add_custom_target(fuzz_corpus COMMAND fuzz_seeds ${ISONNX_ONNX_DIR}/backend/test/data/node ${PROJECT_BINARY_DIR}/fuzz)

# The kernels have few branches that depend on a model, and counting those would make them crawl.
foreach(target IN ITEMS isonnx isonnx_io)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()
