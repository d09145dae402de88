# The library as its users see it. Each topic is one file and one doctest suite, and runs on every device.

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(TRANSFORM sources REPLACE "\\.cpp$" "" OUTPUT_VARIABLE topics)
list(REMOVE_ITEM topics expected support)

add_executable(library-tests ${sources})
target_link_libraries(library-tests PRIVATE sinter::compiled sinter-doctest-main ${CMAKE_DL_LIBS})
target_compile_definitions(library-tests PRIVATE EXPECTED_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(library-tests PRIVATE -Wconversion)

foreach(topic IN LISTS topics)
  sinter_add_device_tests(NAME library.${topic} COMMAND library-tests --test-suite=${topic})
endforeach()

# A GPU with no instruction that rounds to bfloat16.
sinter_add_cuda_test(NAME library.precision.sm75 COMMAND library-tests "--test-case=floats round*Brain*")
set_property(TEST library.precision.sm75 APPEND PROPERTY ENVIRONMENT SINTER_SIM=sm=75)

if(TARGET sinter-nvtx-tool)
  add_dependencies(library-tests sinter-nvtx-tool)
  sinter_add_cuda_test(NAME library.debugging.nvtx COMMAND library-tests --test-suite=nvtx)
  set_property(TEST library.debugging.nvtx APPEND PROPERTY ENVIRONMENT
               NVTX_INJECTION64_PATH=$<TARGET_FILE:sinter-nvtx-tool>)
endif()

add_test(NAME library.misuse
         COMMAND ${CMAKE_COMMAND} -DCOMPILER=${SINTER_SECOND_COMPILER}
                 "-DINCLUDES=${PROJECT_SOURCE_DIR}/include;${SINTER_HANA_INCLUDE}"
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/misuse/check.cmake)
sinter_label_slow(library.misuse library.evaluation.cpu)
