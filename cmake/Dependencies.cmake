find_package(TBB REQUIRED)
find_package(xsimd 14 REQUIRED HINTS ${PROJECT_SOURCE_DIR}/.deps)
