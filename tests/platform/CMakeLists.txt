# Tests of the back ends, the allocator and the kernel cache. They include the headers that they test, and
# link nothing of Sinter's.

function(sinter_platform_program name)
  add_executable(${name} ${ARGN})
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/../../include)
endfunction()

sinter_platform_program(platform-worker worker.cpp)
add_library(platform-mock-cuda MODULE mock_cuda.cpp)

add_library(platform-doctest OBJECT main.cpp)
target_compile_features(platform-doctest PRIVATE cxx_std_20)

sinter_platform_program(platform-tests allocator.cpp cache.cpp cpu.cpp cuda_setup.cpp thread_pool.cpp)
sinter_platform_program(platform-cuda-tests cuda.cpp cuda_libraries.cpp require_gpu.cpp)
foreach(tests platform-tests platform-cuda-tests)
  target_link_libraries(${tests} PRIVATE platform-doctest)
  target_compile_definitions(${tests} PRIVATE WORKER="$<TARGET_FILE:platform-worker>"
                                              MOCK_CUDA="$<TARGET_FILE:platform-mock-cuda>")
  add_dependencies(${tests} platform-worker platform-mock-cuda)
endforeach()

foreach(suite allocator cache cpu cuda-setup thread-pool)
  add_test(NAME platform.${suite} COMMAND platform-tests --test-suite=${suite})
endforeach()
sinter_label_slow(platform.cache)

sinter_add_cuda_test(NAME platform.cuda COMMAND platform-cuda-tests --test-suite-exclude=cudnn)
find_path(SINTER_CUDNN_HEADERS cudnn_graph.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(SINTER_CUDNN_HEADERS OR SINTER_TEST_ON_GPU)
  sinter_add_cuda_test(NAME platform.cudnn COMMAND platform-cuda-tests --test-suite=cudnn)
else()
  add_test(NAME platform.cudnn COMMAND sh -c "echo cuDNN 9 is not installed.; exit 77")
  set_tests_properties(platform.cudnn PROPERTIES SKIP_RETURN_CODE 77)
endif()

# This one is a user's program.
add_executable(platform-cuda-training cuda_streams.cpp cuda_training.cpp)
target_link_libraries(platform-cuda-training PRIVATE sinter::compiled platform-doctest)
sinter_add_cuda_test(NAME platform.training.cuda COMMAND platform-cuda-training)
set_property(TEST platform.cuda platform.training.cuda APPEND PROPERTY ENVIRONMENT SINTER_SIM=devices=2)

# Hand-written declarations against the real headers, where those are installed.
find_path(SINTER_CUDA_HEADERS cublasLt.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(SINTER_CUDA_HEADERS)
  sinter_platform_program(platform-declarations declarations.cpp)
  target_include_directories(platform-declarations SYSTEM PRIVATE ${SINTER_CUDA_HEADERS})
  if(SINTER_CUDNN_HEADERS)
    target_include_directories(platform-declarations SYSTEM PRIVATE ${SINTER_CUDNN_HEADERS})
  endif()
  target_link_libraries(platform-declarations PRIVATE platform-doctest)
  add_test(NAME platform.declarations COMMAND platform-declarations)
else()
  add_test(NAME platform.declarations COMMAND sh -c "echo The CUDA headers are not installed.; exit 77")
  set_tests_properties(platform.declarations PROPERTIES SKIP_RETURN_CODE 77)
endif()
