# Most of the time that a source takes to compile goes to its headers, and to their inline functions. With
# ISONNX_UNITY_BUILD, this compiles the sources of each folder as one, and all of lib/verify as one.
# Names in anonymous namespaces must therefore differ within each.
function(isonnx_batch_sources target)
  if(NOT ISONNX_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes an included source for a header, where a member whose type is in an anonymous namespace is suspect.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(REGEX REPLACE "^lib/verify/.*" lib/verify folder ${folder})
    string(MAKE_C_IDENTIFIER ${folder} batch)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${batch})
  endforeach()
endfunction()

# With ISONNX_UNITY_BUILD, parses these headers once for all of the target's sources.
function(isonnx_share_headers target)
  if(ISONNX_UNITY_BUILD)
    target_precompile_headers(${target} PRIVATE ${ARGN})
    target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  endif()
endfunction()
