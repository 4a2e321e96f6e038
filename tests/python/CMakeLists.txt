# The tests that pytest runs: the Python package, the C++ package from outside, and the manual's code.
function(isonnx_add_pytest name)
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest --quiet ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;ISONNX_BUILD_DIR=${PROJECT_BINARY_DIR};ORT_DISABLE_TELEMETRY=1"
    FIXTURES_REQUIRED python_module
    TIMEOUT 900)
endfunction()

find_package(Python REQUIRED COMPONENTS Interpreter)

# The module is not part of `all`, and must not be stale.
add_test(NAME python/build COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target isonnx_python)
set_tests_properties(python/build PROPERTIES FIXTURES_SETUP python_module RUN_SERIAL ON)

isonnx_add_pytest(python/api tests/python --ignore tests/python/onnx_runner_test.py)
isonnx_add_pytest(python/onnx_runner tests/python/onnx_runner_test.py)
if(ISONNX_INSTALL)
  isonnx_add_pytest(package tests/package/package_test.py)
  isonnx_add_pytest(docs tests/docs)
endif()
