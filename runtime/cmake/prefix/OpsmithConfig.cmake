# This is installed in PREFIX/share/cmake/Opsmith, where CMake looks when PREFIX/bin is on the PATH.
# Only the command knows where the package itself is.
find_program(Opsmith_EXECUTABLE opsmith HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin"
             DOC "The opsmith command" REQUIRED)
execute_process(COMMAND "${Opsmith_EXECUTABLE}" cmake OUTPUT_VARIABLE _opsmith_cmake
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
include("${_opsmith_cmake}/OpsmithConfig.cmake")
