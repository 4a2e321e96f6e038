# Installs BUILD under SCRATCH, builds the project in this folder against it, and runs that and the installed command.
function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(model ${CMAKE_CURRENT_LIST_DIR}/../../examples/digits/digits.onnx)
file(REMOVE_RECURSE ${SCRATCH})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${SCRATCH}/installed)
# A package must work from wherever it is unpacked.
file(RENAME ${SCRATCH}/installed ${SCRATCH}/moved)
string(REPLACE ";" ":" prefixes "${SCRATCH}/moved;${PREFIX_PATH}")
set(ENV{CMAKE_PREFIX_PATH} "${prefixes}:$ENV{CMAKE_PREFIX_PATH}")
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${SCRATCH}/build -G ${GENERATOR}
    -DCMAKE_CXX_COMPILER=${COMPILER} "-DCMAKE_CXX_FLAGS=${FLAGS}")
run(${CMAKE_COMMAND} --build ${SCRATCH}/build)
run(${SCRATCH}/build/embedding ${model})
run(${SCRATCH}/moved/bin/isonnx inspect ${model})
file(REMOVE_RECURSE ${SCRATCH})
