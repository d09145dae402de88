# Tests of the simulator itself. They call it directly, without Sinter.
add_executable(sinter-sim-checks
  main.cpp gpu.cpp arithmetic.cpp cooperation.cpp kernel_faults.cpp driver.cpp cublaslt.cpp)
if(SINTER_SIM_NCCL_INCLUDE)
  target_sources(sinter-sim-checks PRIVATE nccl.cpp)
  target_include_directories(sinter-sim-checks SYSTEM PRIVATE "${SINTER_SIM_NCCL_INCLUDE}")
endif()
target_include_directories(sinter-sim-checks SYSTEM PRIVATE "${SINTER_SIM_DOCTEST_INCLUDE}")
target_compile_definitions(sinter-sim-checks PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# The time goes into NVRTC and the simulator, so optimising this would only slow the build.
target_compile_options(sinter-sim-checks PRIVATE -Wall -Wextra -O0)
target_link_libraries(sinter-sim-checks PRIVATE sinter-sim Threads::Threads)
add_test(NAME simulator COMMAND sinter-sim-checks)
