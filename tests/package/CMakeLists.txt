# A project outside isonnx's build, which knows only the installed package.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

find_package(isonnx 0.1 REQUIRED COMPONENTS testing)

add_executable(embedding ../../examples/embedding.cpp)
target_link_libraries(embedding PRIVATE isonnx::isonnx isonnx::testing)
