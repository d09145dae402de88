# The fuser and the code generators, judged by the reference device.
add_executable(compiler-tests fusion.cpp large_kernels.cpp memory.cpp random_programs.cpp)
target_link_libraries(compiler-tests PRIVATE sinter::compiled sinter-doctest-main)

foreach(suite fusion memory random-programs)
  add_test(NAME compiler.${suite}.cpu COMMAND compiler-tests --test-suite=${suite})
  set_tests_properties(compiler.${suite}.cpu PROPERTIES LABELS cpu ENVIRONMENT SINTER_DEVICE=cpu)
  sinter_add_cuda_test(NAME compiler.${suite}.cuda COMMAND compiler-tests --test-suite=${suite})
  if(SINTER_TEST_CUDA STREQUAL simulator)  # So small a GPU is filled, and planned for, as a real one is by real sizes.
    set_property(TEST compiler.${suite}.cuda APPEND PROPERTY ENVIRONMENT SINTER_SIM=multiprocessors=2)
  endif()
endforeach()

# The narrowest vectors, and the portable form of every helper.
add_test(NAME compiler.random-programs.baseline COMMAND compiler-tests --test-suite=random-programs --test-case=compiled*)
set_tests_properties(compiler.random-programs.baseline PROPERTIES
                     LABELS cpu ENVIRONMENT "SINTER_DEVICE=cpu;SINTER_CPU_LEVEL=baseline;RANDOM_PROGRAMS=100:10")

# On the simulator these would be slow, and take the same routes as the tests in cuda_kernels/.
add_test(NAME compiler.large-kernels.cpu COMMAND compiler-tests --test-suite=large-kernels)
set_tests_properties(compiler.large-kernels.cpu PROPERTIES LABELS cpu ENVIRONMENT SINTER_DEVICE=cpu)
