file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  isonnx_configure_test(example_${name})
  target_link_libraries(example_${name} PRIVATE isonnx::isonnx)
endforeach()
target_link_libraries(example_equivalence_suite PRIVATE isonnx::testing GTest::gtest_main)

# Runs an example with the arguments that follow, and looks for `expected` in what it prints.
function(isonnx_test_example name expected)
  add_test(NAME examples/${name} COMMAND example_${name} ${ARGN})
  set_tests_properties(examples/${name} PROPERTIES PASS_REGULAR_EXPRESSION ${expected})
endfunction()

isonnx_test_example(embedding "this is a 7" ${CMAKE_CURRENT_SOURCE_DIR}/digits/digits.onnx)
isonnx_test_example(custom_operator "0, 1.5, 2")
isonnx_test_example(custom_pass "max_to_relu: Max node")
isonnx_test_example(calling_passes "fuse_pad_into_pool at .*needs relaxed.*no difference found"
                    ${CMAKE_CURRENT_SOURCE_DIR}/digits/digits.onnx ${CMAKE_CURRENT_BINARY_DIR}/digits.opt.onnx)
add_test(NAME examples/equivalence_suite COMMAND example_equivalence_suite WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
if(TARGET isonnx_tool)
  add_test(NAME examples/digits COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/digits/demo $<TARGET_FILE:isonnx_tool>)
endif()
