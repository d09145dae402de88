# The library as its users see it. Each topic is one file and one doctest suite, and runs on every device.

set(topics compile errors evaluation formulas gradients numerics ops random tensors training)
list(TRANSFORM topics APPEND .cpp OUTPUT_VARIABLE sources)

add_executable(library-tests ${sources} expected.cpp support.cpp)
target_link_libraries(library-tests PRIVATE sinter::compiled sinter-doctest-main)
target_compile_definitions(library-tests PRIVATE EXPECTED_FILE="${CMAKE_CURRENT_SOURCE_DIR}/expected.txt")
target_compile_options(library-tests PRIVATE -Wconversion)

foreach(topic IN LISTS topics)
  sinter_add_device_tests(NAME library.${topic} COMMAND library-tests --test-suite=${topic})
endforeach()

add_test(NAME library.misuse
         COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER}
                 "-DINCLUDES=${PROJECT_SOURCE_DIR}/include;${SINTER_HANA_INCLUDE}"
                 -DFLAGS=$<$<STREQUAL:${CMAKE_CXX_COMPILER_ID},Clang>:-ferror-limit=0>
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/misuse/check.cmake)
