# ONNX's messages are generated under other names, so that a program can link libonnx or ONNX Runtime beside us.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
function(isonnx_private_proto original copy)
  file(READ ${ISONNX_ONNX_DIR}/${original} text)
  string(REPLACE "package onnx;" "package isonnx.proto;" text "${text}")
  string(REPLACE "onnx/onnx-ml.proto" "isonnx_model.proto" text "${text}")
  if(NOT text MATCHES "LITE_RUNTIME")
    string(APPEND text "option optimize_for = LITE_RUNTIME;\n")
  endif()
  file(WRITE ${generated}/${copy}.in "${text}")
  configure_file(${generated}/${copy}.in ${generated}/${copy} COPYONLY)
endfunction()
isonnx_private_proto(onnx-ml.proto isonnx_model.proto)
isonnx_private_proto(onnx-data.proto isonnx_data.proto)

set(messages ${generated}/isonnx_model.pb.cc ${generated}/isonnx_data.pb.cc)
add_custom_command(
  OUTPUT ${messages} ${generated}/isonnx_model.pb.h ${generated}/isonnx_data.pb.h
  COMMAND ${ISONNX_PROTOC} --cpp_out=. isonnx_model.proto isonnx_data.proto
  DEPENDS ${generated}/isonnx_model.proto ${generated}/isonnx_data.proto
  WORKING_DIRECTORY ${generated}
  COMMENT "Generating ONNX's messages")
add_custom_target(isonnx_messages DEPENDS ${messages})
set_source_files_properties(${messages} PROPERTIES COMPILE_OPTIONS -w)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(isonnx_io OBJECT ${sources} ${messages})
isonnx_configure(isonnx_io)
isonnx_batch_sources(isonnx_io)
add_dependencies(isonnx_io isonnx_messages)
target_include_directories(isonnx_io SYSTEM PRIVATE ${generated})
target_link_libraries(isonnx_io PRIVATE protobuf::libprotobuf-lite)
