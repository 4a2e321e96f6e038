# The settings of every target in the project. None of them reaches a user's targets.
function(isonnx_configure target)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  # These come after a parent project's flags, and so overrule them: output bits depend on it.
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno -Wall -Wextra)
  if(ISONNX_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# At -O2, GCC vectorizes only loops whose length is a known multiple of the vector's, unless it is asked by name.
# Without fast-math, vectorizing reorders no floating-point operation, so it changes no bit.
function(isonnx_vectorize_loops target)
  target_compile_options(${target} PRIVATE -ftree-vectorize)
endfunction()
