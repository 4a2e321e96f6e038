# Defines isonnx::re2 and isonnx::utf8proc. Recent RE2 needs its own package file, which names its Abseil libraries.
# Debian 12 ships none for either.
function(isonnx_find_text_library name header package_target)
  if(TARGET isonnx::${name})
    return()
  endif()
  find_package(${name} CONFIG QUIET)
  find_path(ISONNX_${name}_INCLUDE_DIR ${header})
  find_library(ISONNX_${name}_LIBRARY ${name})
  if(TARGET ${package_target})
    add_library(isonnx::${name} INTERFACE IMPORTED)
    target_link_libraries(isonnx::${name} INTERFACE ${package_target})
  elseif(ISONNX_${name}_INCLUDE_DIR AND ISONNX_${name}_LIBRARY)
    add_library(isonnx::${name} UNKNOWN IMPORTED)
    set_target_properties(isonnx::${name} PROPERTIES
      IMPORTED_LOCATION ${ISONNX_${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${ISONNX_${name}_INCLUDE_DIR})
  endif()
endfunction()

isonnx_find_text_library(re2 re2/re2.h re2::re2)
isonnx_find_text_library(utf8proc utf8proc.h utf8proc::utf8proc)
