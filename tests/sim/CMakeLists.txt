# The simulated GPU. It is part of Sinter's build, and can also be configured alone.
cmake_minimum_required(VERSION 3.20)
project(sinter-sim CXX)
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  enable_testing()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

set(cuda_home /usr/local/cuda)
if(NOT "$ENV{CUDA_HOME}" STREQUAL "")
  set(cuda_home "$ENV{CUDA_HOME}")
endif()
find_path(SINTER_SIM_CUDA_INCLUDE cublasLt.h HINTS "${cuda_home}" PATH_SUFFIXES include)
find_library(SINTER_SIM_NVRTC NAMES libnvrtc.so.13 libnvrtc.so.12 HINTS "${cuda_home}" PATH_SUFFIXES lib64 lib)
if(NOT SINTER_SIM_CUDA_INCLUDE OR NOT SINTER_SIM_NVRTC)
  message(FATAL_ERROR "The simulator needs NVRTC and the headers of CUDA 12 or 13, which are not in ${cuda_home}. "
                      "Install the CUDA toolkit (no driver or GPU is needed), or point CUDA_HOME at it.")
endif()
string(REGEX MATCH "[0-9]+$" cuda_major "${SINTER_SIM_NVRTC}")
get_filename_component(nvrtc_directory "${SINTER_SIM_NVRTC}" DIRECTORY)
file(GLOB nvrtc_builtins "${nvrtc_directory}/libnvrtc-builtins.so.${cuda_major}.*")
list(POP_BACK nvrtc_builtins newest_nvrtc_builtins)

add_library(sinter-sim SHARED
  cublaslt/calls.cpp cublaslt/descriptor.cpp cublaslt/multiply.cpp cublaslt/problem.cpp
  driver/device_calls.cpp driver/driver.cpp driver/graph_calls.cpp driver/kernel_calls.cpp
  driver/memory_calls.cpp driver/probes.cpp driver/stream.cpp driver/stream_calls.cpp
  machine/access.cpp machine/grid.cpp machine/warp.cpp
  memory/global_memory.cpp memory/history.cpp memory/region.cpp
  nvrtc/image.cpp nvrtc/wrapper.cpp
  ptx/bits.cpp ptx/collectives.cpp ptx/decoder.cpp ptx/floats.cpp ptx/integers.cpp ptx/memory.cpp
  ptx/module.cpp ptx/moves.cpp ptx/statement.cpp ptx/tokens.cpp
  fault.cpp hooks.cpp settings.cpp)
target_compile_features(sinter-sim PUBLIC cxx_std_20)
target_include_directories(sinter-sim PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(sinter-sim SYSTEM PUBLIC "${SINTER_SIM_CUDA_INCLUDE}")
target_compile_definitions(sinter-sim PRIVATE
  SINTER_SIM_NVRTC="${SINTER_SIM_NVRTC}" SINTER_SIM_NVRTC_BUILTINS="${newest_nvrtc_builtins}")

# Without the real cuDNN the simulated one defines nothing, and convolutions are generated kernels.
find_path(SINTER_SIM_CUDNN_INCLUDE cudnn_graph.h HINTS "${cuda_home}" PATH_SUFFIXES include)
find_library(SINTER_SIM_CUDNN libcudnn.so.9 HINTS "${cuda_home}" PATH_SUFFIXES lib64 lib)
find_path(SINTER_SIM_JSON_INCLUDE nlohmann/json.hpp)
if(SINTER_SIM_CUDNN_INCLUDE AND SINTER_SIM_CUDNN AND SINTER_SIM_JSON_INCLUDE)
  target_sources(sinter-sim PRIVATE cudnn/calls.cpp cudnn/convolve.cpp cudnn/fusion.cpp cudnn/problem.cpp cudnn/real.cpp)
  target_include_directories(sinter-sim SYSTEM PRIVATE "${SINTER_SIM_CUDNN_INCLUDE}" "${SINTER_SIM_JSON_INCLUDE}")
  target_compile_definitions(sinter-sim PRIVATE SINTER_SIM_CUDNN="${SINTER_SIM_CUDNN}"
                                                SINTER_SIM_DRIVER_STUB="${nvrtc_directory}/stubs/libcuda.so")
  set_source_files_properties(cudnn/calls.cpp cudnn/fusion.cpp cudnn/problem.cpp
                              PROPERTIES COMPILE_OPTIONS -O0) # Quicker to build.
else()
  message(STATUS "cuDNN 9 or nlohmann/json is not installed: the simulator will have no cuDNN")
endif()

find_path(SINTER_SIM_NCCL_INCLUDE nccl.h HINTS "${cuda_home}" PATH_SUFFIXES include)
if(SINTER_SIM_NCCL_INCLUDE)
  target_sources(sinter-sim PRIVATE nccl/calls.cpp nccl/mailbox.cpp)
  target_include_directories(sinter-sim SYSTEM PRIVATE "${SINTER_SIM_NCCL_INCLUDE}")
  set_source_files_properties(nccl/calls.cpp nccl/mailbox.cpp PROPERTIES COMPILE_OPTIONS -O0)
else()
  message(STATUS "nccl.h is not installed: the simulator will have no NCCL")
endif()

# Optimised in every build type, for this machine: a warp's lanes become host vector lanes. Contraction would
# fuse what the PTX keeps apart.
target_compile_options(sinter-sim PRIVATE
  -Wall -Wextra -O2 -ftree-vectorize -ffp-contract=off -fno-math-errno -fno-trapping-math
  -fno-semantic-interposition -fvisibility-inlines-hidden)
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native SINTER_SIM_HAS_NATIVE)
if(SINTER_SIM_HAS_NATIVE)
  target_compile_options(sinter-sim PRIVATE -march=native)
endif()

# It stays loaded until exit, where it sets the status, and never calls a real driver's functions by mistake.
target_link_options(sinter-sim PRIVATE
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/exports.map" LINKER:-z,nodelete LINKER:-Bsymbolic)
find_package(Threads REQUIRED)
target_link_libraries(sinter-sim PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

# NVRTC opens libcuda.so.1 by name. It must not find the simulator, so these names are only links, in a
# directory that is on no search path.
set(links "${CMAKE_BINARY_DIR}/sim")
set_target_properties(sinter-sim PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
foreach(name libnvrtc.so.${cuda_major} libcublasLt.so.${cuda_major} libcudnn.so.9 libcudnn_graph.so.9 libnccl.so.2
             libcuda.so.1)
  add_custom_command(TARGET sinter-sim POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${links}"
    COMMAND "${CMAKE_COMMAND}" -E create_symlink "$<TARGET_FILE:sinter-sim>" "${links}/${name}"
    VERBATIM)
endforeach()

# What Nsight Systems is to a program that uses NVTX.
if(EXISTS "${SINTER_SIM_CUDA_INCLUDE}/nvtx3/nvToolsExt.h")
  add_library(sinter-nvtx-tool MODULE nvtx/tool.cpp)
  target_compile_features(sinter-nvtx-tool PRIVATE cxx_std_20)
  target_include_directories(sinter-nvtx-tool SYSTEM PRIVATE "${SINTER_SIM_CUDA_INCLUDE}")
endif()

find_path(SINTER_SIM_DOCTEST_INCLUDE doctest/doctest.h)
if(SINTER_SIM_DOCTEST_INCLUDE)
  add_subdirectory(checks)
endif()
