# A user's project. It takes isonnx from ISONNX_URL, or from the folder ISONNX_FOLDER, or else from an installed package.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

if(ISONNX_URL)
  include(FetchContent)
  FetchContent_Declare(isonnx GIT_REPOSITORY ${ISONNX_URL} GIT_TAG ${ISONNX_TAG})
  FetchContent_MakeAvailable(isonnx)
elseif(ISONNX_FOLDER)
  # Where FetchContent builds it, so that a compiler cache serves both.
  add_subdirectory(${ISONNX_FOLDER} _deps/isonnx-build)
else()
  find_package(isonnx 0.1 REQUIRED)
endif()

add_executable(digests digests.cpp)
target_link_libraries(digests PRIVATE isonnx::isonnx)

if(WITH_LIBONNX)
  find_package(Protobuf REQUIRED)
  find_package(ONNX REQUIRED)
  add_executable(beside_libonnx beside_libonnx.cpp)
  target_link_libraries(beside_libonnx PRIVATE isonnx::isonnx onnx)
endif()

if(ONNXRUNTIME_LIBRARY)
  add_executable(beside_onnxruntime beside_onnxruntime.cpp)
  target_include_directories(beside_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})
  target_link_libraries(beside_onnxruntime PRIVATE isonnx::isonnx ${ONNXRUNTIME_LIBRARY})
endif()
