cmake_minimum_required(VERSION 3.25)
project(isonnx VERSION 0.1.0 DESCRIPTION "ONNX on the CPU: the same bits, at full speed" LANGUAGES CXX)

option(ISONNX_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ISONNX_BUILD_TOOL "Build the isonnx command" ${PROJECT_IS_TOP_LEVEL})
option(ISONNX_BUILD_PYTHON "Add the Python module, as the target isonnx_python" OFF)
option(ISONNX_BUILD_ORT_ABI "Build libonnxruntime.so, as the target isonnx_ort_abi" OFF)
option(ISONNX_TEXT_OPERATORS "Build the operators on strings, which need RE2 and utf8proc" ON)
option(ISONNX_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(ISONNX_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
option(ISONNX_UNITY_BUILD "Compile the sources of a folder in batches, which speeds up a clean build" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/CompileOptions.cmake)
include(cmake/UnityBuild.cmake)

add_subdirectory(kernels)
add_subdirectory(lib/io)

file(GLOB_RECURSE isonnx_sources CONFIGURE_DEPENDS
  lib/ops/*.cpp lib/analysis/*.cpp lib/steps/*.cpp lib/lower/*.cpp lib/runtime/*.cpp lib/verify/*.cpp passes/*.cpp)
list(FILTER isonnx_sources EXCLUDE REGEX "/lib/ops/text/")
add_library(isonnx ${isonnx_sources} ${isonnx_isa_objects} $<TARGET_OBJECTS:isonnx_kernels> $<TARGET_OBJECTS:isonnx_io>)
add_library(isonnx::isonnx ALIAS isonnx)
isonnx_configure(isonnx)
isonnx_batch_sources(isonnx)
isonnx_vectorize_loops(isonnx)
target_include_directories(isonnx PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(isonnx PUBLIC cxx_std_20)
target_link_libraries(isonnx PRIVATE TBB::tbb $<LINK_ONLY:protobuf::libprotobuf-lite>)
if(ISONNX_TEXT_OPERATORS)
  include(cmake/TextOperators.cmake)
endif()
if(BUILD_SHARED_LIBS)
  # With no DEFINE_SYMBOL, a shared build compiles to the same objects as a static one.
  set_target_properties(isonnx PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    DEFINE_SYMBOL ""
    LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(isonnx PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endif()

if(ISONNX_BUILD_TESTS)
  find_package(GTest REQUIRED)
elseif(NOT TARGET GTest::gmock)
  find_package(GTest QUIET)
endif()
if(TARGET GTest::gmock)
  add_subdirectory(lib/testing)
  if(NOT ISONNX_INSTALL)
    set_target_properties(isonnx_testing PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endif()

find_package(nlohmann_json 3 QUIET)
if(TARGET nlohmann_json::nlohmann_json)
  add_subdirectory(lib/generate)
  if(NOT ISONNX_INSTALL)
    set_target_properties(isonnx_generate PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endif()

if(ISONNX_BUILD_TOOL)
  add_subdirectory(tools)
endif()

if(ISONNX_BUILD_ORT_ABI)
  add_subdirectory(compat)
endif()

if(ISONNX_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(ISONNX_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
  add_subdirectory(examples)
endif()

if(ISONNX_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Packaging.cmake)
  endif()
endif()
