# Adds the operators on strings to the library. Only their own target sees the headers of RE2 and utf8proc.
include(${CMAKE_CURRENT_LIST_DIR}/FindTextLibraries.cmake)
if(NOT TARGET isonnx::re2 OR NOT TARGET isonnx::utf8proc)
  message(FATAL_ERROR "The text operators need RE2 and utf8proc (on Debian, libre2-dev and libutf8proc-dev). "
                      "To build without them, pass -DISONNX_TEXT_OPERATORS=OFF.")
endif()

file(GLOB isonnx_text_sources CONFIGURE_DEPENDS lib/ops/text/*.cpp)
add_library(isonnx_text OBJECT ${isonnx_text_sources})
isonnx_configure(isonnx_text)
isonnx_batch_sources(isonnx_text)
target_link_libraries(isonnx_text PRIVATE isonnx::re2 isonnx::utf8proc)

set(isonnx_text_objects $<TARGET_OBJECTS:isonnx_text>)
set(isonnx_text_libraries $<LINK_ONLY:isonnx::re2> $<LINK_ONLY:isonnx::utf8proc>)
target_sources(isonnx PRIVATE ${isonnx_text_objects})
target_link_libraries(isonnx PRIVATE ${isonnx_text_libraries})
target_compile_definitions(isonnx PRIVATE ISONNX_TEXT_OPERATORS)
