# Tests that need about 5 GB of memory or 100,000 steps, which is too much to simulate. `tools/test -LE large`
# runs all the others.
add_executable(large-tests indices.cpp soak.cpp)
target_link_libraries(large-tests PRIVATE sinter::compiled sinter-doctest-main)

add_test(NAME large.cpu COMMAND large-tests)
set_tests_properties(large.cpu PROPERTIES LABELS "large;slow" ENVIRONMENT SINTER_DEVICE=cpu)
if(SINTER_TEST_CUDA STREQUAL gpu)
  sinter_add_cuda_test(NAME large.cuda COMMAND large-tests)
  set_property(TEST large.cuda APPEND PROPERTY LABELS large slow)
endif()
