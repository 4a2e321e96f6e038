# An object built for one instruction set may export its kernel tables and nothing else. Any other symbol, such as an
# inline function, could be linked into baseline code and crash an older CPU. So could a static initializer.
list(FILTER OBJECTS EXCLUDE REGEX "[.][gp]ch$")
execute_process(COMMAND ${NM} --defined-only --demangle --print-file-name ${OBJECTS}
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[][;]" "_" listing "${listing}")
string(REGEX MATCHALL "[^\n]+: ?[0-9a-f]+ ([A-Zuvw] |t _GLOBAL__sub_I)[^\n]+" symbols "${listing}")
if(NOT symbols MATCHES "kernel_table<")
  message(FATAL_ERROR "Found no kernel table in ${OBJECTS}")
endif()
list(FILTER symbols EXCLUDE REGEX " T .*isonnx::kernels::kernel_table<[^>]*>\\(\\)$")
# These are the compiler's own, and hold no vector code.
list(FILTER symbols EXCLUDE REGEX " (DW\\.ref\\.__g(xx|cc)_personality_v0|__clang_call_terminate|_*asan_[a-z_]+|__odr_asan.*)$")
if(symbols)
  list(JOIN symbols "\n" lines)
  message(FATAL_ERROR "Objects built for one instruction set export more than their tables:\n${lines}")
endif()
