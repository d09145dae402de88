# The manual cannot drift from the library: its examples are run, its links are followed, and its op reference is
# generated. Pages are found and not listed, so none can be left out.

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md)
file(GLOB_RECURSE more_pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
add_executable(docs-extract extract.cpp)
add_custom_command(OUTPUT examples.cpp COMMAND docs-extract ${PROJECT_SOURCE_DIR} examples.cpp
                   DEPENDS docs-extract ${pages} ${more_pages} VERBATIM)

find_package(nlohmann_json REQUIRED)
add_executable(docs-examples ${CMAKE_CURRENT_BINARY_DIR}/examples.cpp)
target_include_directories(docs-examples PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(docs-examples PRIVATE sinter::compiled sinter-doctest-main nlohmann_json::nlohmann_json)
if(SINTER_DLPACK_INCLUDE)
  target_include_directories(docs-examples SYSTEM PRIVATE ${SINTER_DLPACK_INCLUDE})
endif()
sinter_add_device_tests(NAME docs.examples COMMAND docs-examples --test-suite-exclude=mpi)

if(TARGET sinter::distributed AND MPIEXEC_EXECUTABLE)
  target_link_libraries(docs-examples PRIVATE sinter::distributed)
  add_test(NAME docs.examples.mpi
           COMMAND ${PROJECT_SOURCE_DIR}/tests/distributed/mpirun.sh 2 $<TARGET_FILE:docs-examples> --test-suite=mpi)
else()
  add_test(NAME docs.examples.mpi COMMAND sh -c "echo 'Open MPI is missing. tools/test installs it.' && exit 77")
endif()
set_tests_properties(docs.examples.mpi PROPERTIES LABELS cpu ENVIRONMENT SINTER_DEVICE=cpu SKIP_RETURN_CODE 77)

if(NOT SINTER_SECOND_COMPILER STREQUAL CMAKE_CXX_COMPILER)
  add_test(NAME docs.examples.second-compiler COMMAND_EXPAND_LISTS
           COMMAND ${SINTER_SECOND_COMPILER} -std=c++20 -fsyntax-only -DSINTER_COMPILED
                   "-I$<JOIN:$<FILTER:$<TARGET_PROPERTY:docs-examples,INCLUDE_DIRECTORIES>,EXCLUDE,^/usr/include$>,;-I>" examples.cpp)
  sinter_label_slow(docs.examples.second-compiler)
endif()

add_executable(docs-pages pages.cpp)
target_link_libraries(docs-pages PRIVATE sinter-doctest-main)
target_compile_definitions(docs-pages PRIVATE REPOSITORY="${PROJECT_SOURCE_DIR}")
add_test(NAME docs.pages COMMAND docs-pages)

add_executable(docs-op-reference op_reference.cpp)
target_link_libraries(docs-op-reference PRIVATE sinter::sinter)
add_test(NAME docs.ops COMMAND docs-op-reference --check ${PROJECT_SOURCE_DIR})
add_custom_target(update-op-reference docs-op-reference --write ${PROJECT_SOURCE_DIR})
