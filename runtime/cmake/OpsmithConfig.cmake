# find_package(Opsmith) gives:
#
#   Opsmith::core
#     The header <opsmith/ops.h>, and the library behind it. It has no Python in it.
#
#   opsmith_add_library(NAME [SCHEMA FILE])
#     A target to link to, whose ops are in the header NAME.h and the namespace NAME. The schema
#     defaults to native_functions.yaml. It is built again when that changes, or a helper file, a
#     hand-written source or one of its headers.

cmake_policy(VERSION 3.21...4.0)

get_filename_component(_opsmith_package "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
# The package is in PREFIX/lib/pythonX.Y/site-packages, and its own command in PREFIX/bin.
find_program(Opsmith_EXECUTABLE opsmith HINTS "${_opsmith_package}/../../../../bin"
             DOC "The opsmith command" REQUIRED)

if(NOT TARGET Opsmith::core)
  add_library(Opsmith::core SHARED IMPORTED GLOBAL)
  set_target_properties(Opsmith::core PROPERTIES
    IMPORTED_LOCATION "${_opsmith_package}/libopsmith${CMAKE_SHARED_LIBRARY_SUFFIX}"
    IMPORTED_SONAME "libopsmith${CMAKE_SHARED_LIBRARY_SUFFIX}"
    INTERFACE_INCLUDE_DIRECTORIES "${_opsmith_package}/include;${_opsmith_package}/cpp"
    INTERFACE_COMPILE_FEATURES cxx_std_17)
endif()
set(Opsmith_BUILT_INS "${_opsmith_package}/_builtins${CMAKE_SHARED_LIBRARY_SUFFIX}")

function(opsmith_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" SCHEMA "")
  if(given_UNPARSED_ARGUMENTS OR given_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "Expected opsmith_add_library(NAME [SCHEMA FILE])")
  endif()
  if(NOT DEFINED given_SCHEMA)
    set(given_SCHEMA native_functions.yaml)
  endif()
  get_filename_component(schema "${given_SCHEMA}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.opsmith")
  set(binary "${folder}/lib${name}${CMAKE_SHARED_LIBRARY_SUFFIX}")
  file(MAKE_DIRECTORY "${folder}")

  # The core stands for all of Opsmith: an upgrade replaces it.
  get_target_property(core Opsmith::core IMPORTED_LOCATION)
  add_custom_command(
    OUTPUT "${binary}"
    BYPRODUCTS "${folder}/${name}.h"
    COMMAND "${CMAKE_COMMAND}" -E env "CXX=\"${CMAKE_CXX_COMPILER}\" ${CMAKE_CXX_COMPILER_ARG1}"
            "CXXFLAGS=${CMAKE_CXX_FLAGS}" "LDFLAGS=${CMAKE_SHARED_LINKER_FLAGS}"
            "${Opsmith_EXECUTABLE}" build "${schema}" --output "${folder}" --cpp "${name}"
    DEPENDS "${schema}" "${core}"
    DEPFILE "${folder}/${name}.d"
    COMMENT "Generating and building the ops of ${name}"
    VERBATIM)
  add_custom_target(${name}_opsmith DEPENDS "${binary}")

  add_library(${name} SHARED IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION "${binary}"
    IMPORTED_NO_SONAME TRUE
    INTERFACE_INCLUDE_DIRECTORIES "${folder}"
    INTERFACE_LINK_LIBRARIES Opsmith::core)
  add_dependencies(${name} ${name}_opsmith)
endfunction()
