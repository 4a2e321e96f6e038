# libonnxruntime.so: ONNX Runtime's C ABI, on the public API.
include(OrtHeader.cmake)
find_package(nlohmann_json 3 REQUIRED)
find_package(Threads REQUIRED)

foreach(table IN ITEMS OrtApi OrtModelEditorApi OrtCompileApi OrtInteropApi OrtEpApi)
  isonnx_list_ort_entries(${table} ${CMAKE_CURRENT_BINARY_DIR}/${table}.inc)
endforeach()

# A program demands the symbol version of the very release that it was linked with. Our symbols have none, which suits
# any, and an empty node for each release keeps the loader from warning.
set(versions "ISONNX { local: _Z*; };\n")
foreach(minor RANGE 32)
  foreach(patch RANGE 9)
    string(APPEND versions "VERS_1.${minor}.${patch} {};\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT versions.map CONTENT "${versions}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(isonnx_ort_abi SHARED ${sources})
isonnx_configure(isonnx_ort_abi)
isonnx_batch_sources(isonnx_ort_abi)
set_target_properties(isonnx_ort_abi PROPERTIES OUTPUT_NAME onnxruntime SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(isonnx_ort_abi SYSTEM PUBLIC $<BUILD_INTERFACE:${ISONNX_ORT_INCLUDE_DIR}>
                           PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(isonnx_ort_abi PRIVATE ISONNX_VERSION="${PROJECT_VERSION}")
target_link_libraries(isonnx_ort_abi PRIVATE isonnx nlohmann_json::nlohmann_json Threads::Threads)
# It is never unloaded, since its threads outlive the sessions.
target_link_options(isonnx_ort_abi PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/versions.map
                    LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
