# Recent protobuf needs its own package file, which names its Abseil libraries. Debian 12 ships none.
macro(isonnx_find_protobuf)
  if(NOT TARGET protobuf::libprotobuf-lite)
    find_package(Protobuf CONFIG QUIET)
  endif()
  if(NOT TARGET protobuf::libprotobuf-lite)
    find_package(Protobuf MODULE ${ARGN})
  endif()
endmacro()
