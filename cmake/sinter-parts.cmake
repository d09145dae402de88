# What a checkout and an installed package both do in the user's build. Where something is not found, these set
# SINTER_MISSING to a message.

# Sets SINTER_OTHER_INCLUDES to the folders of Boost.Hana and, for <sinter/io.hpp>, of nlohmann/json if it is there.
function(sinter_find_headers)
  find_path(SINTER_HANA_INCLUDE boost/hana/basic_tuple.hpp HINTS ${Boost_INCLUDE_DIRS} ${BOOST_ROOT} ENV BOOST_ROOT
            PATH_SUFFIXES include DOC "The folder that has boost/hana")
  find_path(SINTER_JSON_INCLUDE nlohmann/json.hpp DOC "The folder that has nlohmann/json.hpp")
  set(folders "${SINTER_HANA_INCLUDE}")
  if(SINTER_JSON_INCLUDE)
    list(APPEND folders "${SINTER_JSON_INCLUDE}")
  endif()
  set(SINTER_OTHER_INCLUDES "${folders}" PARENT_SCOPE)
  set(SINTER_MISSING "" PARENT_SCOPE)
  if(NOT SINTER_HANA_INCLUDE)
    set(SINTER_MISSING "Sinter needs Boost.Hana's headers: apt-get install libboost-dev, or set BOOST_ROOT" PARENT_SCOPE)
  endif()
endfunction()

# The library with its compiler and runtime built once, so that files that use it compile faster. It shares types with
# the headers, so it is built with the user's compiler and flags, and only if something links it.
function(sinter_add_compiled source)
  add_library(sinter-compiled EXCLUDE_FROM_ALL "${source}")
  set_target_properties(sinter-compiled PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET default)
  target_compile_definitions(sinter-compiled PUBLIC SINTER_COMPILED)
  target_compile_options(sinter-compiled PRIVATE -fno-semantic-interposition)
  target_link_libraries(sinter-compiled PUBLIC sinter::sinter)
endfunction()

# For <sinter/distributed.hpp>. Link sinter::compiled too, or it is header-only.
function(sinter_add_distributed)
  find_package(MPI QUIET COMPONENTS CXX)
  if(NOT MPI_CXX_FOUND OR NOT SINTER_JSON_INCLUDE)
    set(SINTER_MISSING "sinter::distributed is left out. It needs: apt-get install libopenmpi-dev nlohmann-json3-dev"
        PARENT_SCOPE)
    return()
  endif()
  add_library(sinter-distributed INTERFACE)
  target_link_libraries(sinter-distributed INTERFACE sinter::sinter MPI::MPI_CXX)
endfunction()
