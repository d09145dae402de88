include(${PROJECT_SOURCE_DIR}/cmake/testing.cmake)

# The time of a test goes into generated kernels and the simulator, so optimising it would only slow the build.
add_compile_options(-O0)

file(CONFIGURE OUTPUT doctest_main.cpp CONTENT [[
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

// LeakSanitizer, up to GCC 13, can crash on the thread-local storage of libraries opened at run time.
extern "C" const char* __asan_default_options() { return "intercept_tls_get_addr=0"; }
]])
add_library(sinter-doctest-main OBJECT ${CMAKE_CURRENT_BINARY_DIR}/doctest_main.cpp)
target_link_libraries(sinter-doctest-main PUBLIC doctest::doctest)

if(SINTER_TEST_CUDA STREQUAL simulator)
  sinter_add_test_directory(sim)
endif()
foreach(directory platform vector_math compiler cuda_kernels library io robustness docs large install tree)
  sinter_add_test_directory(${directory})
endforeach()
if(SINTER_BUILD_SAMPLES)
  sinter_add_test_directory(models)
  sinter_add_test_directory(samples)
  sinter_add_test_directory(text)
  sinter_add_test_directory(distributed)
endif()

# Sanitized kernels are not optimised, so the tests of the compiler are left as they are.
if(SINTER_SANITIZE)
  sinter_sanitize(library-tests test-io)
endif()

# The tour is built as its first lines say: header-only, with no other flag than warnings.
set(headers include ir autodiff jit runtime)
list(TRANSFORM headers REPLACE .+ ${PROJECT_SOURCE_DIR}/\\0/*.hpp)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${headers})
set(tour ${CMAKE_CURRENT_BINARY_DIR}/tour)
add_custom_command(OUTPUT ${tour}
  COMMAND ${SINTER_SECOND_COMPILER} -std=c++20 -O2 -Iinclude tests/tour.cpp -o ${tour}
          -Wall -Wextra -Wconversion -Werror
  DEPENDS tour.cpp ${headers} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
add_custom_target(sinter-tour ALL DEPENDS ${tour})

set(twice bash ${CMAKE_CURRENT_SOURCE_DIR}/samples/second_run.sh)
add_test(NAME tour.cpu COMMAND ${twice} ${tour})
set_tests_properties(tour.cpu PROPERTIES LABELS cpu ENVIRONMENT SINTER_DEVICE=cpu)
sinter_add_cuda_test(NAME tour.cuda COMMAND ${twice} ${tour})
