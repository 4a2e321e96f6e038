# isonnx::generate: the token loop of include/isonnx/generator.hpp. Only its sources need nlohmann/json.
file(GLOB generate_sources CONFIGURE_DEPENDS *.cpp)
add_library(isonnx_generate STATIC ${generate_sources})
add_library(isonnx::generate ALIAS isonnx_generate)
isonnx_configure(isonnx_generate)
isonnx_batch_sources(isonnx_generate)
set_target_properties(isonnx_generate PROPERTIES EXPORT_NAME generate)
target_include_directories(isonnx_generate SYSTEM PRIVATE
                           $<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(isonnx_generate PUBLIC isonnx)
