include(${PROJECT_SOURCE_DIR}/cmake/testing.cmake)

# The time of a test goes into generated kernels and the simulator, so optimising it would only slow the build.
add_compile_options(-O0)

find_package(doctest REQUIRED)
file(CONFIGURE OUTPUT doctest_main.cpp CONTENT
     "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>\n")
add_library(sinter-doctest-main OBJECT ${CMAKE_CURRENT_BINARY_DIR}/doctest_main.cpp)
target_link_libraries(sinter-doctest-main PUBLIC doctest::doctest)

if(SINTER_TEST_CUDA STREQUAL simulator)
  sinter_add_test_directory(sim)
endif()
foreach(directory platform vector_math compiler library io samples)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${directory}/CMakeLists.txt)
    sinter_add_test_directory(${directory})
  endif()
endforeach()

# The tour is built as its first lines say: header-only, with no other flag.
file(GLOB_RECURSE headers LIST_DIRECTORIES false RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include/*.hpp
     ${PROJECT_SOURCE_DIR}/ir/*.hpp ${PROJECT_SOURCE_DIR}/autodiff/*.hpp ${PROJECT_SOURCE_DIR}/jit/*.hpp
     ${PROJECT_SOURCE_DIR}/runtime/*.hpp)
list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/)
set(tour ${CMAKE_CURRENT_BINARY_DIR}/tour)
add_custom_command(OUTPUT ${tour}
  COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -O2 -Iinclude tests/tour.cpp -o ${tour}
  DEPENDS tour.cpp ${headers} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
add_custom_target(sinter-tour ALL DEPENDS ${tour})
sinter_add_device_tests(NAME tour COMMAND ${tour})
