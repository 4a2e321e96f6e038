find_package(CLI11 2 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
# Debian's CMake package of libzip fails unless its programs are installed too.
find_path(ISONNX_ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(ISONNX_ZIP_LIBRARY zip REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(isonnx_tool ${sources})
isonnx_configure(isonnx_tool)
isonnx_batch_sources(isonnx_tool)
# Its own code only reads flags and prints, and -O2 takes half as long again to compile.
target_compile_options(isonnx_tool PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(isonnx_tool PROPERTIES OUTPUT_NAME isonnx)
target_link_libraries(isonnx_tool PRIVATE isonnx TBB::tbb CLI11::CLI11 nlohmann_json::nlohmann_json ${ISONNX_ZIP_LIBRARY})
target_include_directories(isonnx_tool SYSTEM PRIVATE ${ISONNX_ZIP_INCLUDE_DIR})
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS ISONNX_VERSION="${PROJECT_VERSION}")
