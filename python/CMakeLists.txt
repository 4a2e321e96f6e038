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
  # Unlike a RUNPATH, an RPATH also serves the libraries that those libraries need.
  set_target_properties(isonnx_python PROPERTIES INSTALL_RPATH $ORIGIN/libs INSTALL_RPATH_USE_LINK_PATH ON)
  set_target_properties(isonnx_tool PROPERTIES INSTALL_RPATH $ORIGIN/../libs INSTALL_RPATH_USE_LINK_PATH ON)
  target_link_options(isonnx_python PRIVATE LINKER:--disable-new-dtags)
  target_link_options(isonnx_tool PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS isonnx_python DESTINATION isonnx COMPONENT python)
  install(TARGETS isonnx_tool DESTINATION isonnx/bin COMPONENT python)
  # The wheel carries every library but those of the C and C++ runtimes.
  install(CODE [[
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:isonnx_tool> MODULES $<TARGET_FILE:isonnx_python>
         RESOLVED_DEPENDENCIES_VAR libraries
         PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+])[.]so")
    foreach(library IN LISTS libraries)
      cmake_path(GET library FILENAME name)
      file(REAL_PATH ${library} contents)
      file(INSTALL ${contents} DESTINATION ${CMAKE_INSTALL_PREFIX}/isonnx/libs RENAME ${name})
    endforeach()
  ]] COMPONENT python)
else()
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/isonnx
       isonnx/*.py isonnx/*.pyi isonnx/py.typed isonnx/*.egg-info)
  foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH folder)
    file(MAKE_DIRECTORY ${package}/${folder})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/isonnx/${file} ${package}/${file} SYMBOLIC)
  endforeach()
endif()
