cmake_minimum_required(VERSION 3.21)
project(sinter VERSION 0.1.0 LANGUAGES CXX)

option(SINTER_BUILD_TESTS "Build the test suite" ${PROJECT_IS_TOP_LEVEL})
option(SINTER_BUILD_SAMPLES "Build the samples and sinter-bench" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  # -O2 is as fast here as CMake's -O3, since the work is in generated kernels, and compiles sooner.
  string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_compile_options(-Wall -Wextra)
endif()

find_path(SINTER_HANA_INCLUDE boost/hana/basic_tuple.hpp)
if(NOT SINTER_HANA_INCLUDE)
  message(FATAL_ERROR "Sinter needs Boost.Hana's headers: apt-get install libboost-dev")
endif()
find_package(Threads REQUIRED)

# Header-only.
add_library(sinter INTERFACE)
add_library(sinter::sinter ALIAS sinter)
target_compile_features(sinter INTERFACE cxx_std_20)
target_include_directories(sinter INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(sinter SYSTEM INTERFACE ${SINTER_HANA_INCLUDE})
target_link_libraries(sinter INTERFACE Threads::Threads ${CMAKE_DL_LIBS})  # Both are part of libc since glibc 2.34.

# The same library with its compiler and runtime built once, so that files that use it compile faster.
add_library(sinter-compiled EXCLUDE_FROM_ALL runtime/compiled.cpp)
add_library(sinter::compiled ALIAS sinter-compiled)
set_target_properties(sinter-compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(sinter-compiled PUBLIC SINTER_COMPILED)
target_compile_options(sinter-compiled PRIVATE -fno-semantic-interposition)
target_link_libraries(sinter-compiled PUBLIC sinter)

if(SINTER_BUILD_SAMPLES)
  add_subdirectory(samples)
  add_subdirectory(bench)
endif()
if(SINTER_BUILD_TESTS)
  find_package(doctest QUIET)
  if(doctest_FOUND)
    enable_testing()
    add_subdirectory(tests)
  else()
    message(STATUS "The tests are left out until doctest is installed, which tools/test does")
  endif()
endif()
