cmake_minimum_required(VERSION 3.25)
project(isonnx VERSION 0.1.0 DESCRIPTION "ONNX on the CPU: the same bits, at full speed" LANGUAGES CXX)

option(ISONNX_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ISONNX_BUILD_TOOL "Build the isonnx command" ${PROJECT_IS_TOP_LEVEL})
option(ISONNX_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

include(cmake/Dependencies.cmake)
include(cmake/CompileOptions.cmake)

add_subdirectory(kernels)
add_subdirectory(lib/io)

file(GLOB_RECURSE isonnx_sources CONFIGURE_DEPENDS lib/ops/*.cpp lib/runtime/*.cpp lib/verify/*.cpp passes/*.cpp)
add_library(isonnx ${isonnx_sources} ${isonnx_kernel_objects} $<TARGET_OBJECTS:isonnx_io>)
add_library(isonnx::isonnx ALIAS isonnx)
isonnx_configure(isonnx)
target_include_directories(isonnx PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(isonnx PUBLIC cxx_std_20)
target_link_libraries(isonnx PRIVATE TBB::tbb $<LINK_ONLY:protobuf::libprotobuf-lite>)

if(ISONNX_BUILD_TOOL)
  add_subdirectory(tools)
endif()

if(ISONNX_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
