// Passes every call to the real NVRTC, and attaches the PTX to the CUBINs that come back.
#include "nvrtc/image.hpp"
#include "real_library.hpp"

#include <nvrtc.h>

#include <algorithm>

namespace {

void* real_symbol(const char* name) {
  // NVRTC asks for its built-ins by name alone, and may have no run path on which to find them.
  static const sim::RealLibrary builtins(SINTER_SIM_NVRTC_BUILTINS), library(SINTER_SIM_NVRTC);
  return library.symbol(name);
}

#define REAL(function) reinterpret_cast<decltype(&(function))>(real_symbol(#function))

/// Leaves `image` empty for a `compute_` target, which has no CUBIN.
nvrtcResult build_image(nvrtcProgram program, std::string& image) {
  std::size_t size = 0;
  if (const nvrtcResult result = REAL(nvrtcGetCUBINSize)(program, &size); result || size == 0) return result;
  std::string cubin(size, '\0');
  if (const nvrtcResult result = REAL(nvrtcGetCUBIN)(program, cubin.data())) return result;
  if (const nvrtcResult result = REAL(nvrtcGetPTXSize)(program, &size)) return result;
  std::string ptx(size, '\0');
  if (const nvrtcResult result = REAL(nvrtcGetPTX)(program, ptx.data())) return result;
  image = sim::attach_ptx(cubin, ptx.c_str());
  return NVRTC_SUCCESS;
}

}  // namespace

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
  if (!size) return NVRTC_ERROR_INVALID_INPUT;
  std::string image;
  const nvrtcResult result = build_image(program, image);
  *size = image.size();
  return result;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  if (!cubin) return NVRTC_ERROR_INVALID_INPUT;
  std::string image;
  const nvrtcResult result = build_image(program, image);
  std::ranges::copy(image, cubin);
  return result;
}

nvrtcResult nvrtcVersion(int* major, int* minor) { return REAL(nvrtcVersion)(major, minor); }

const char* nvrtcGetErrorString(nvrtcResult result) { return REAL(nvrtcGetErrorString)(result); }

nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return REAL(nvrtcGetNumSupportedArchs)(count); }

nvrtcResult nvrtcGetSupportedArchs(int* architectures) { return REAL(nvrtcGetSupportedArchs)(architectures); }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int header_count,
                               const char* const* headers, const char* const* header_names) {
  return REAL(nvrtcCreateProgram)(program, source, name, header_count, headers, header_names);
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) { return REAL(nvrtcDestroyProgram)(program); }

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char* const* options) {
  return REAL(nvrtcCompileProgram)(program, option_count, options);
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, std::size_t* size) {
  return REAL(nvrtcGetPTXSize)(program, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) { return REAL(nvrtcGetPTX)(program, ptx); }

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size) {
  return REAL(nvrtcGetProgramLogSize)(program, size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return REAL(nvrtcGetProgramLog)(program, log);
}
