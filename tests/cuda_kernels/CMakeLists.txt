# What can be proven of the CUDA kernels without a GPU, and the values of the kernels for odd shapes.
add_executable(cuda-kernel-tests routes.cpp)
target_link_libraries(cuda-kernel-tests PRIVATE sinter::compiled sinter-doctest-main)
sinter_add_cuda_test(NAME cuda-kernels.routes COMMAND cuda-kernel-tests --test-suite=routes,modes)

if(NOT SINTER_TEST_CUDA STREQUAL simulator)
  foreach(suite traffic spills)
    add_test(NAME cuda-kernels.${suite} COMMAND sh -c "echo 'This needs the simulated GPU.'; exit 77")
    set_tests_properties(cuda-kernels.${suite} PROPERTIES LABELS cuda SKIP_RETURN_CODE 77)
  endforeach()
  return()
endif()

get_filename_component(nvrtc_name ${SINTER_SIM_NVRTC} NAME)
target_sources(cuda-kernel-tests PRIVATE bounds.cpp spills.cpp traffic.cpp ${PROJECT_SOURCE_DIR}/bench/kernels.cpp)
target_include_directories(cuda-kernel-tests SYSTEM PRIVATE ${SINTER_SIM_CUDA_INCLUDE})
target_compile_definitions(cuda-kernel-tests PRIVATE NVRTC_STAND_IN="${CMAKE_BINARY_DIR}/sim/${nvrtc_name}")

# The traffic tests fill an empty cache with the kernels that the next test compiles again.
set(cache ${CMAKE_CURRENT_BINARY_DIR}/kernels)
add_test(NAME cuda-kernels.empty-cache COMMAND ${CMAKE_COMMAND} -E rm -rf ${cache})
sinter_add_cuda_test(NAME cuda-kernels.traffic COMMAND cuda-kernel-tests --test-suite=traffic)
sinter_add_cuda_test(NAME cuda-kernels.spills COMMAND cuda-kernel-tests --test-suite=spills)
set_tests_properties(cuda-kernels.empty-cache PROPERTIES LABELS cuda FIXTURES_SETUP empty-cache)
set_tests_properties(cuda-kernels.traffic PROPERTIES FIXTURES_REQUIRED empty-cache FIXTURES_SETUP cached-kernels)
set_tests_properties(cuda-kernels.spills PROPERTIES FIXTURES_REQUIRED cached-kernels)
set_property(TEST cuda-kernels.traffic cuda-kernels.spills APPEND PROPERTY ENVIRONMENT SINTER_CACHE_DIR=${cache})
set_property(TEST cuda-kernels.routes cuda-kernels.traffic APPEND PROPERTY ENVIRONMENT SINTER_SIM=multiprocessors=2)
sinter_label_slow(cuda-kernels.empty-cache cuda-kernels.traffic cuda-kernels.spills)
