find_package(GTest REQUIRED)
add_subdirectory(../lib/testing testing)

# Tests spend their time in the library, so building them unoptimized is faster overall.
function(isonnx_configure_test target)
  isonnx_configure(${target})
  target_compile_options(${target} PRIVATE -O0)
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(isonnx_test_support STATIC ${support_sources})
isonnx_configure_test(isonnx_test_support)
target_link_libraries(isonnx_test_support PUBLIC isonnx::testing TBB::tbb)

# Each folder that holds *_test.cpp files is one program: ops/tensor gives test_ops_tensor.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
foreach(source IN LISTS test_sources)
  cmake_path(GET source PARENT_PATH folder)
  string(REPLACE "/" "_" target test_${folder})
  if(NOT TARGET ${target})
    add_executable(${target})
    isonnx_configure_test(${target})
    target_link_libraries(${target} PRIVATE isonnx_test_support)
    add_test(NAME ${folder} COMMAND ${target} --gtest_brief=1)
  endif()
  target_sources(${target} PRIVATE ${source})
endforeach()

# These tests keep pages under docs/ current.
file(GLOB_RECURSE documentation_tests documentation_test.cpp)
set_property(SOURCE ${documentation_tests} APPEND PROPERTY COMPILE_DEFINITIONS ISONNX_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(example_custom_pass ../examples/custom_pass.cpp)
isonnx_configure_test(example_custom_pass)
target_link_libraries(example_custom_pass PRIVATE isonnx)
add_test(NAME examples/custom_pass COMMAND example_custom_pass)
