# isonnx::testing: the GoogleTest matchers of include/isonnx/testing.
file(GLOB testing_sources CONFIGURE_DEPENDS *.cpp)
add_library(isonnx_testing STATIC ${testing_sources})
add_library(isonnx::testing ALIAS isonnx_testing)
isonnx_configure(isonnx_testing)
set_target_properties(isonnx_testing PROPERTIES EXPORT_NAME testing)
target_link_libraries(isonnx_testing PUBLIC isonnx GTest::gmock)
