# The library may import from the C library's mathematics only what IEEE 754 defines to the last bit. The rounding of
# the rest varies between machines; kernels/formula/functions.hpp has ours.
execute_process(COMMAND ${NM} --undefined-only --print-file-name ${FILES} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
if(NOT listing MATCHES " U memcpy")
  message(FATAL_ERROR "Found no imports in ${FILES}")
endif()
set(inexact "sincos|atan2|exp[0-9m]*|log[0-9p]*|pow[nr]?|cbrt|hypot|erfc?|[lt]?gamma|[jy][01n]|c?a?(sin|cos|tan)(h|pi)?")
set(complex "cabs|carg|csqrt|cexp|clog|clog10|cpow")
# Beside the plain names, these are the forms for other types, for finite arguments and for vectors.
string(REGEX MATCHALL "[^\n]+ [Uw] (__|_ZGV[A-Za-z0-9]+_)?(${inexact}|${complex})(f|l|f[0-9]+x?)?(_r|_finite)?[@\n]"
       imports "${listing}")
if(imports)
  list(JOIN imports "" lines)
  message(FATAL_ERROR "Functions whose rounding may vary are imported:\n${lines}")
endif()
