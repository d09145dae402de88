if(NOT TARGET sinter::distributed OR NOT MPIEXEC_EXECUTABLE)
  add_test(NAME distributed COMMAND sh -c [[
    echo "Open MPI is missing. tools/test installs it."
    [ "$CI" = true ] || exit 77
    exit 1]])
  set_property(TEST distributed PROPERTY SKIP_RETURN_CODE 77)
  return()
endif()

set(mpirun ${CMAKE_CURRENT_SOURCE_DIR}/mpirun.sh)
add_executable(test-distributed collectives.cpp jobs.cpp tables.cpp training.cpp ../library/support.cpp)
target_link_libraries(test-distributed PRIVATE sinter::compiled sinter::distributed sinter-doctest-main)
target_compile_definitions(test-distributed PRIVATE MPIRUN="${mpirun}" SAMPLES="$<TARGET_FILE_DIR:data_parallel>")
add_dependencies(test-distributed data_parallel)

# Every rank runs the cases of the suite "ranks". Those of "jobs" start jobs of their own.
set(on_three_ranks ${mpirun} 3 $<TARGET_FILE:test-distributed> --test-suite=ranks)
foreach(device cpu reference)
  add_test(NAME distributed.ranks.${device} COMMAND ${on_three_ranks})
  set_tests_properties(distributed.ranks.${device} PROPERTIES LABELS ${device} ENVIRONMENT SINTER_DEVICE=${device})
endforeach()
add_test(NAME distributed.jobs.cpu COMMAND test-distributed --test-suite=jobs)
set_tests_properties(distributed.jobs.cpu PROPERTIES LABELS cpu ENVIRONMENT SINTER_DEVICE=cpu)

sinter_add_cuda_test(NAME distributed.ranks.cuda COMMAND ${on_three_ranks})
sinter_add_cuda_test(NAME distributed.jobs.cuda COMMAND test-distributed --test-suite=gpus)
sinter_label_slow(distributed.ranks.cpu distributed.ranks.cuda distributed.jobs.cpu)
set(cuda_tests distributed.ranks.cuda distributed.jobs.cuda)
set_property(TEST ${cuda_tests} APPEND PROPERTY ENVIRONMENT SINTER_SIM=devices=3)
if(NOT SINTER_TEST_CUDA STREQUAL absent AND NOT (SINTER_TEST_CUDA STREQUAL simulator AND SINTER_SIM_NCCL_INCLUDE))
  message(STATUS "The tests of NCCL are disabled: they need the simulator's three GPUs, and nccl.h")
  set_property(TEST ${cuda_tests} PROPERTY DISABLED ON)
endif()
