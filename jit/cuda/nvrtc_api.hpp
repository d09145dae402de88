// The part of nvrtc.h that we use, declared by hand so that building needs no toolkit.
#pragma once

#include <sinter/jit/system/shared_library.hpp>

#include <cstddef>

namespace sinter::jit::cuda::nvrtc {

using system::Function;

enum class Result : int { success = 0, builtin_operation_failure = 7 };
using Program = struct OpaqueProgram*;

struct Api {
  system::SharedLibrary library;

  Function<Result(int*, int*)> version{library, "nvrtcVersion"};
  Function<const char*(Result)> get_error_string{library, "nvrtcGetErrorString"};
  Function<Result(int*)> get_num_supported_archs{library, "nvrtcGetNumSupportedArchs"};
  Function<Result(int*)> get_supported_archs{library, "nvrtcGetSupportedArchs"};

  Function<Result(Program*, const char*, const char*, int, const char* const*, const char* const*)>
      create_program{library, "nvrtcCreateProgram"};
  Function<Result(Program*)> destroy_program{library, "nvrtcDestroyProgram"};
  Function<Result(Program, int, const char* const*)> compile_program{library, "nvrtcCompileProgram"};

  Function<Result(Program, std::size_t*)> get_program_log_size{library, "nvrtcGetProgramLogSize"};
  Function<Result(Program, char*)> get_program_log{library, "nvrtcGetProgramLog"};
  Function<Result(Program, std::size_t*)> get_cubin_size{library, "nvrtcGetCUBINSize"};
  Function<Result(Program, char*)> get_cubin{library, "nvrtcGetCUBIN"};
  Function<Result(Program, std::size_t*)> get_ptx_size{library, "nvrtcGetPTXSize"};
  Function<Result(Program, char*)> get_ptx{library, "nvrtcGetPTX"};
};

}  // namespace sinter::jit::cuda::nvrtc
