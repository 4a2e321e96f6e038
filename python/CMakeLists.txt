# The target isonnx_python, which is built only when it is named, leaves an importable package in this folder of the
# build. A wheel takes the .py files from the source, and the module and the command from the install rules below.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3 CONFIG REQUIRED HINTS ${nanobind_hint})

set(package ${CMAKE_CURRENT_BINARY_DIR}/isonnx)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(isonnx_python NB_DOMAIN isonnx NB_SUPPRESS_WARNINGS PROTECT_STACK ${sources})
isonnx_configure(isonnx_python)
isonnx_batch_sources(isonnx_python)
set_target_properties(isonnx_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
get_directory_property(module_and_nanobind BUILDSYSTEM_TARGETS)
set_target_properties(${module_and_nanobind} PROPERTIES EXCLUDE_FROM_ALL ON)
target_compile_definitions(isonnx_python PRIVATE ISONNX_VERSION="${PROJECT_VERSION}")
target_link_libraries(isonnx_python PRIVATE isonnx::generate TBB::tbb)
# Other modules in the process may hold other copies of protobuf's templates, or of this library.
target_link_options(isonnx_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/binding/exports.map)

if(SKBUILD)
  set_target_properties(isonnx_python isonnx_tool PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS isonnx_python DESTINATION isonnx COMPONENT python)
  install(TARGETS isonnx_tool DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
else()
  file(MAKE_DIRECTORY ${package})
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/isonnx isonnx/*.py isonnx/*.pyi isonnx/py.typed)
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/isonnx/${file} ${package}/${file} SYMBOLIC)
  endforeach()
endif()
