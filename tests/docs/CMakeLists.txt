# The manual cannot drift from the library: its examples are run, and its op reference is generated.

set(pages README.md docs/expressions.md docs/autodiff.md docs/compile.md docs/layers.md docs/convolution.md
          docs/recurrence.md docs/attention.md docs/optimizers.md docs/precision.md docs/dynamic.md docs/debugging.md)
list(TRANSFORM pages PREPEND ${PROJECT_SOURCE_DIR}/)
add_custom_command(OUTPUT examples.cpp
  COMMAND ${CMAKE_COMMAND} "-DPAGES=${pages}" -DOUTPUT=examples.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake
  DEPENDS extract.cmake ${pages} VERBATIM)
add_executable(docs-examples ${CMAKE_CURRENT_BINARY_DIR}/examples.cpp)
target_include_directories(docs-examples PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(docs-examples PRIVATE sinter::compiled sinter-doctest-main)
sinter_add_device_tests(NAME docs.examples COMMAND docs-examples)
if(NOT SINTER_SECOND_COMPILER STREQUAL CMAKE_CXX_COMPILER)
  add_test(NAME docs.examples.second-compiler COMMAND_EXPAND_LISTS
           COMMAND ${SINTER_SECOND_COMPILER} -std=c++20 -fsyntax-only -DSINTER_COMPILED
                   "-I$<JOIN:$<FILTER:$<TARGET_PROPERTY:docs-examples,INCLUDE_DIRECTORIES>,EXCLUDE,^/usr/include$>,;-I>" examples.cpp)
  sinter_label_slow(docs.examples.second-compiler)
endif()

add_executable(docs-op-reference op_reference.cpp)
target_link_libraries(docs-op-reference PRIVATE sinter::sinter)
add_test(NAME docs.ops COMMAND docs-op-reference --check ${PROJECT_SOURCE_DIR})
add_custom_target(update-op-reference docs-op-reference --write ${PROJECT_SOURCE_DIR})
