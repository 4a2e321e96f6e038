# `cpack` in the build folder makes a .tar.gz of all that is installed, and `cpack -G DEB` a Debian package.
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME isonnx-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR "The isonnx project")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR} CACHE STRING "The maintainer that a package names")
set(CPACK_PACKAGE_DESCRIPTION "A C++20 library and a command that load, optimize, verify and run ONNX models.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(BUILD_SHARED_LIBS)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
else()
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libtbb-dev, libprotobuf-dev")
  if(ISONNX_TEXT_OPERATORS)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libre2-dev, libutf8proc-dev")
  endif()
endif()

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES
    "^${PROJECT_BINARY_DIR}/"
    "^${PROJECT_SOURCE_DIR}/(build/|dist/|wheelhouse/|\\.(git$|git/|deps|venv|cache))"
    "/(__pycache__|\\.mypy_cache|\\.ruff_cache)/")

include(CPack)
