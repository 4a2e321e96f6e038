include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/isonnx)

# Dependencies from outside the system's folders, such as conda's, must still be found once we are installed.
set_target_properties(isonnx PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS isonnx EXPORT isonnx INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT isonnx NAMESPACE isonnx:: FILE isonnxTargets.cmake DESTINATION ${package_dir})
install(DIRECTORY include/isonnx DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

# In a file of its own, so that only those who use it need GoogleTest. A build of the command alone leaves it out.
if(TARGET isonnx_testing)
  install(TARGETS isonnx_testing EXPORT isonnx_testing OPTIONAL)
  install(EXPORT isonnx_testing NAMESPACE isonnx:: FILE isonnxTestingTargets.cmake DESTINATION ${package_dir})
endif()

if(TARGET isonnx_generate)
  install(TARGETS isonnx_generate EXPORT isonnx_generate OPTIONAL)
  install(EXPORT isonnx_generate NAMESPACE isonnx:: FILE isonnxGenerateTargets.cmake DESTINATION ${package_dir})
endif()

get_target_property(isonnx_library_type isonnx TYPE)
if(TARGET isonnx_tool)
  if(isonnx_library_type STREQUAL "SHARED_LIBRARY")
    file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET isonnx_tool APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
  endif()
  set_target_properties(isonnx_tool PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS isonnx_tool)
endif()

# In a folder of its own, so that only the programs that are pointed there get it in place of ONNX Runtime.
if(TARGET isonnx_ort_abi)
  set_target_properties(isonnx_ort_abi PROPERTIES INSTALL_RPATH $ORIGIN/.. INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS isonnx_ort_abi DESTINATION ${CMAKE_INSTALL_LIBDIR}/isonnx OPTIONAL)
endif()

configure_package_config_file(cmake/isonnxConfig.cmake.in isonnxConfig.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(isonnxConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/isonnxConfig.cmake ${PROJECT_BINARY_DIR}/isonnxConfigVersion.cmake
              cmake/FindProtobufLite.cmake cmake/FindTextLibraries.cmake DESTINATION ${package_dir})

# The .pc file gives its folders relative to itself, so that the package can be moved.
set(pc_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${pc_dir} OUTPUT_VARIABLE pc_to_include)
set(pc_requires "")
if(isonnx_library_type STREQUAL "STATIC_LIBRARY")
  set(pc_requires "tbb protobuf-lite")
  if(ISONNX_TEXT_OPERATORS)
    string(APPEND pc_requires " re2 libutf8proc")
  endif()
endif()
configure_file(cmake/isonnx.pc.in isonnx.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/isonnx.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
