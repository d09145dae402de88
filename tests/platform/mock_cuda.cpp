// Just enough of the driver and of NVRTC 13.0 to act out installations that are broken or do not match.
// The environment says what they report.
#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <iterator>

namespace {

constexpr int architectures[] = {75, 80, 90, 100, 120};

int setting(const char* name, int usual) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::atoi(value) : usual;
}

template <class T>
int answer(T* result, T value) {
  *result = value;
  return 0;
}

}  // namespace

extern "C" {

int cuInit(unsigned) { return setting("MOCK_INIT", 0); }
int cuDriverGetVersion(int* version) { return answer(version, setting("MOCK_DRIVER", 13000)); }
int cuDeviceGetCount(int* count) { return answer(count, 2); }
int cuDeviceGet(int* device, int ordinal) { return answer(device, ordinal); }

int cuDeviceGetName(char* name, int size, int) {
  std::snprintf(name, static_cast<std::size_t>(size), "Mock");
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int) {
  const int sm = setting("MOCK_SM", 90);
  return answer(value, attribute == 75 ? sm / 10 : sm % 10);
}

int nvrtcVersion(int* major, int* minor) {
  return answer(major, 13) + answer(minor, setting("MOCK_NVRTC_MINOR", 0));
}
int nvrtcGetNumSupportedArchs(int* count) {
  return answer(count, static_cast<int>(std::size(architectures)));
}

int nvrtcGetSupportedArchs(int* list) {
  std::copy(std::begin(architectures), std::end(architectures), list);
  return 0;
}

// Every compilation fails as it does without the builtins library.
int nvrtcCreateProgram(void** program, const char*, const char*, int, const char* const*,
                       const char* const*) {
  return answer<void*>(program, nullptr);
}
int nvrtcCompileProgram(void*, int, const char* const*) { return 7; }
int nvrtcGetProgramLogSize(void*, std::size_t* size) { return answer<std::size_t>(size, 1); }
int nvrtcGetProgramLog(void*, char* log) { return answer(log, '\0'); }
const char* nvrtcGetErrorString(int) { return "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE"; }
}
