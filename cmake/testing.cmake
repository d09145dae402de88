# How tests are registered for each device, and what the CUDA ones run on.

option(SINTER_TEST_ON_GPU "Run the CUDA tests on a real GPU, not on the simulator" OFF)
option(SINTER_SANITIZE "Build the tests of the library under AddressSanitizer and UBSan" OFF)
set(SINTER_SECOND_COMPILER ${CMAKE_CXX_COMPILER} CACHE STRING "Builds the tour, and checks the manual and misuse")

# The simulator needs these two, and finds them under the same names.
set(cuda_home /usr/local/cuda)
if(NOT "$ENV{CUDA_HOME}" STREQUAL "")
  set(cuda_home "$ENV{CUDA_HOME}")
endif()
find_path(SINTER_SIM_CUDA_INCLUDE cublasLt.h HINTS "${cuda_home}" PATH_SUFFIXES include)
find_library(SINTER_SIM_NVRTC NAMES libnvrtc.so.13 libnvrtc.so.12 HINTS "${cuda_home}" PATH_SUFFIXES lib64 lib)

# Kernels compiled for a real GPU carry no PTX for the simulator, so the two never share a cache.
if(SINTER_TEST_ON_GPU)
  set(SINTER_TEST_CUDA gpu)
elseif(SINTER_SIM_CUDA_INCLUDE AND SINTER_SIM_NVRTC)
  set(SINTER_TEST_CUDA simulator)
else()
  set(SINTER_TEST_CUDA absent)
  message(STATUS "NVRTC or the CUDA headers are not in ${cuda_home}: the CUDA tests will be skipped")
endif()

# CTest runs this file before any test, so even one added with plain add_test leaves the user's cache alone.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/test-environment.cmake" @ONLY CONTENT
     "set(ENV{SINTER_CACHE_DIR} [[@PROJECT_BINARY_DIR@/test-cache/@SINTER_TEST_CUDA@]])\n")

# add_subdirectory, for a folder of tests.
function(sinter_add_test_directory name)
  add_subdirectory(${name})
  set_property(DIRECTORY ${name} APPEND PROPERTY TEST_INCLUDE_FILES "${PROJECT_BINARY_DIR}/test-environment.cmake")
endfunction()

# sinter_add_cuda_test(NAME name COMMAND target args...)
function(sinter_add_cuda_test)
  cmake_parse_arguments(PARSE_ARGV 0 test "" NAME COMMAND)
  if(SINTER_TEST_CUDA STREQUAL absent)
    add_test(NAME ${test_NAME} COMMAND sh -c [[
      echo "NVRTC or the CUDA headers are missing. Install the CUDA toolkit, or point CUDA_HOME at it."
      [ "$CI" = true ] || exit 77
      exit 1]])
    set_property(TEST ${test_NAME} PROPERTY SKIP_RETURN_CODE 77)
  else()
    add_test(NAME ${test_NAME} COMMAND ${test_COMMAND})
  endif()
  set_tests_properties(${test_NAME} PROPERTIES LABELS cuda ENVIRONMENT SINTER_DEVICE=cuda)
  # cuDNN leaks, and noting the stack of each of NVRTC's allocations is slow.
  set_property(TEST ${test_NAME} APPEND PROPERTY ENVIRONMENT
               ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0:quarantine_size_mb=16:protect_shadow_gap=0)
  if(SINTER_TEST_CUDA STREQUAL simulator)
    set_property(TEST ${test_NAME} APPEND PROPERTY ENVIRONMENT "SINTER_CUDA_LIBRARIES=${CMAKE_BINARY_DIR}/sim")
  endif()
endfunction()

# sinter_add_device_tests(NAME name COMMAND target args...) registers name.cpu, name.reference and name.cuda.
function(sinter_add_device_tests)
  cmake_parse_arguments(PARSE_ARGV 0 test "" NAME COMMAND)
  foreach(device cpu reference)
    add_test(NAME ${test_NAME}.${device} COMMAND ${test_COMMAND})
    set_tests_properties(${test_NAME}.${device} PROPERTIES LABELS ${device} ENVIRONMENT SINTER_DEVICE=${device})
  endforeach()
  sinter_add_cuda_test(NAME ${test_NAME}.cuda COMMAND ${test_COMMAND})
endfunction()

# Marks tests that take several seconds even when their kernels are cached. A plain `tools/test` leaves them out.
function(sinter_label_slow)
  set_property(TEST ${ARGN} APPEND PROPERTY LABELS slow)
endfunction()

# Links test programs with a runtime that is built under the sanitizers, as they and their kernels then are.
function(sinter_sanitize)
  set(flags -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_library(sinter-sanitized STATIC ${PROJECT_SOURCE_DIR}/runtime/compiled.cpp)
  target_compile_definitions(sinter-sanitized PUBLIC SINTER_COMPILED)
  target_compile_options(sinter-sanitized PUBLIC ${flags})
  target_link_options(sinter-sanitized PUBLIC ${flags})
  # These make the tests much quicker to compile. The runtime, which is what handles pointers, keeps every check.
  target_compile_options(sinter-sanitized INTERFACE -fno-sanitize=vptr,null,alignment,pointer-overflow
                         PUBLIC $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
  target_link_libraries(sinter-sanitized PUBLIC sinter)
  foreach(target IN LISTS ARGN)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    list(TRANSFORM libraries REPLACE ^sinter::compiled$ sinter-sanitized)
    set_property(TARGET ${target} PROPERTY LINK_LIBRARIES ${libraries})
  endforeach()
endfunction()
