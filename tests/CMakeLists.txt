# Tests spend their time in the library, so building them unoptimized is faster overall.
function(isonnx_configure_test target)
  isonnx_configure(${target})
  target_compile_options(${target} PRIVATE -O0)
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(isonnx_test_support STATIC ${support_sources})
isonnx_configure_test(isonnx_test_support)
isonnx_batch_sources(isonnx_test_support)
target_link_libraries(isonnx_test_support PUBLIC isonnx::testing TBB::tbb)
# Unit tests reach what a shared library hides, so they get its objects. The command and the examples use the library.
if(BUILD_SHARED_LIBS)
  target_sources(isonnx_test_support INTERFACE
    $<TARGET_OBJECTS:isonnx> $<TARGET_OBJECTS:isonnx_kernels> $<TARGET_OBJECTS:isonnx_io> ${isonnx_isa_objects}
    ${isonnx_text_objects})
  target_link_libraries(isonnx_test_support INTERFACE $<LINK_ONLY:protobuf::libprotobuf-lite> ${isonnx_text_libraries})
endif()

# Each folder that holds *_test.cpp files is one program: ops/tensor gives test_ops_tensor.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
if(NOT TARGET isonnx_tool)
  list(FILTER test_sources EXCLUDE REGEX "^tools/")
endif()
if(NOT ISONNX_TEXT_OPERATORS)
  list(FILTER test_sources EXCLUDE REGEX "^ops/text/")
endif()
if(NOT TARGET isonnx_generate)
  list(FILTER test_sources EXCLUDE REGEX "^generate/")
endif()
if(NOT TARGET isonnx_ort_abi)
  list(FILTER test_sources EXCLUDE REGEX "^compat/")
endif()
foreach(source IN LISTS test_sources)
  cmake_path(GET source PARENT_PATH folder)
  string(REPLACE "/" "_" target test_${folder})
  if(NOT TARGET ${target})
    add_executable(${target})
    isonnx_configure_test(${target})
    target_link_libraries(${target} PRIVATE isonnx_test_support)
    list(APPEND test_programs ${target})
    add_test(NAME ${folder} COMMAND ${target} --gtest_brief=1)
  endif()
  target_sources(${target} PRIVATE ${source})
endforeach()
foreach(target IN LISTS test_programs)
  isonnx_batch_sources(${target})
endforeach()

# A third of a test's compile time goes to parsing these. A program must be compiled like the library that it shares
# them with, which is why each is position-independent.
if(ISONNX_UNITY_BUILD)
  isonnx_share_headers(isonnx_test_support <gmock/gmock.h> <chrono> <filesystem> <list> <span> <variant>)
  foreach(target IN LISTS test_programs)
    target_precompile_headers(${target} REUSE_FROM isonnx_test_support)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC)
  endforeach()
endif()

if(ISONNX_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()

# These read files of the project.
foreach(target IN ITEMS test_compat test_runtime test_passes_algebra test_tools)
  if(TARGET ${target})
    target_compile_definitions(${target} PRIVATE ISONNX_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  endif()
endforeach()

target_compile_definitions(test_runtime PRIVATE ISONNX_IS_EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)
target_compile_definitions(test_conformance PRIVATE ISONNX_NODE_CASES="${ISONNX_ONNX_DIR}/backend/test/data/node")

if(TARGET test_generate)
  target_link_libraries(test_generate PRIVATE isonnx::generate)
endif()

if(TARGET test_compat)
  target_link_libraries(test_compat PRIVATE isonnx_ort_abi)
endif()

# The IR and the pass manager must work from the headers alone.
set_property(TARGET test_ir PROPERTY LINK_LIBRARIES GTest::gmock GTest::gtest_main)

add_test(NAME kernels/isa_exports
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=${isonnx_isa_objects}"
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/isa_exports.cmake)

add_test(NAME kernels/libm_imports
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DFILES=$<TARGET_FILE:isonnx>
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/libm_imports.cmake)

if(NOT TARGET isonnx_tool)
  return()
endif()

add_dependencies(test_tools isonnx_tool)
target_compile_definitions(test_tools PRIVATE ISONNX_TOOL="$<TARGET_FILE:isonnx_tool>")

function(isonnx_add_conformance name cases)
  add_test(NAME conformance/${name}
           COMMAND isonnx_tool test ${cases} --same-bits
                   --known-failures ${CMAKE_CURRENT_SOURCE_DIR}/conformance/left_out.txt)
endfunction()

foreach(set IN ITEMS simple pytorch-converted pytorch-operator)
  isonnx_add_conformance(${set} ${ISONNX_ONNX_DIR}/backend/test/data/${set})
endforeach()

# The node tests are those of ONNX's Python package, which is newer than the definitions and holds them as code.
set(onnx_python ${PROJECT_SOURCE_DIR}/.venv/bin/python)
if(Python_EXECUTABLE)
  set(onnx_python ${Python_EXECUTABLE})
endif()
if(EXISTS ${onnx_python})
  add_test(NAME conformance/write_node_cases
           COMMAND ${onnx_python} ${CMAKE_CURRENT_SOURCE_DIR}/conformance/write_node_cases.py node_cases)
  isonnx_add_conformance(node node_cases)
  set_tests_properties(conformance/write_node_cases PROPERTIES FIXTURES_SETUP node_cases)
  set_tests_properties(conformance/node PROPERTIES FIXTURES_REQUIRED node_cases)
else()
  message(WARNING "ONNX's node tests are left out: run scripts/python-env, and configure again")
endif()

if(ISONNX_BUILD_PYTHON)
  add_subdirectory(python)
endif()
