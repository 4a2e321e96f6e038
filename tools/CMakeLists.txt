find_package(CLI11 2 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(isonnx_tool ${sources})
isonnx_configure(isonnx_tool)
set_target_properties(isonnx_tool PROPERTIES OUTPUT_NAME isonnx)
target_link_libraries(isonnx_tool PRIVATE isonnx TBB::tbb CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS ISONNX_VERSION="${PROJECT_VERSION}")
