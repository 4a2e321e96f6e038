# The sources in isa/ build once for each instruction set, and all others for the baseline CPU.
file(GLOB_RECURSE portable_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB isa_sources CONFIGURE_DEPENDS isa/*.cpp)
list(REMOVE_ITEM portable_sources ${isa_sources})

add_library(isonnx_kernels OBJECT ${portable_sources})
isonnx_configure(isonnx_kernels)
isonnx_batch_sources(isonnx_kernels)
isonnx_vectorize_loops(isonnx_kernels)
target_link_libraries(isonnx_kernels PRIVATE TBB::tbb)
# ThreadSanitizer cannot see how oneTBB's library hands over a task, and would report its inline code.
set_source_files_properties(threads/thread_pool.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)

set(isas scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND isas avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND isas neon)
endif()
set(avx2_flags -mavx2 -mfma -mf16c)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
# GCC 12 warns about the deliberately undefined operands inside its own AVX-512 intrinsics.
list(APPEND avx512_flags "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")

# The steps of a polynomial wait on each other. On x86, GCC interleaves those of several vectors only when told to.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_source_files_properties(isa/chain.cpp isa/elementwise.cpp isa/recurrent.cpp PROPERTIES
    COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
endif()

foreach(isa IN LISTS isas)
  string(TOUPPER ${isa} upper)
  add_library(isonnx_kernels_${isa} OBJECT ${isa_sources})
  isonnx_configure(isonnx_kernels_${isa})
  isonnx_vectorize_loops(isonnx_kernels_${isa})
  if(NOT isa STREQUAL scalar)
    isonnx_share_headers(isonnx_kernels_${isa} <xsimd/xsimd.hpp>)
  endif()
  target_compile_definitions(isonnx_kernels_${isa} PRIVATE ISONNX_ISA_${upper})
  # Optimized in every build type: a function of xsimd's that is not inlined could be linked into baseline code.
  target_compile_options(isonnx_kernels_${isa} PRIVATE -O2 ${${isa}_flags})
  target_link_libraries(isonnx_kernels_${isa} PRIVATE ${isonnx_xsimd_target})
  list(APPEND isa_objects $<TARGET_OBJECTS:isonnx_kernels_${isa}>)
endforeach()

# Editors and clang-tidy see each kernel source once, as it is built for the widest instruction set.
list(POP_BACK isas)
foreach(isa IN LISTS isas)
  set_target_properties(isonnx_kernels_${isa} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()

set(isonnx_isa_objects ${isa_objects} PARENT_SCOPE)
