// Just enough of the driver and of NVRTC to act out installations that are broken or do not match.
// The environment says what they report, and the name of the file which NVRTC it is.
#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int architecture_count = 5;
constexpr int architectures_of_12[] = {70, 75, 80, 90, 100}, architectures_of_13[] = {75, 80, 90, 100, 120};

bool is_12() {
  Dl_info self{};
  return ::dladdr(architectures_of_12, &self) != 0 &&
         std::strstr(self.dli_fname, "libnvrtc.so.12") != nullptr;
}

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
  return answer(major, is_12() ? 12 : 13) + answer(minor, setting("MOCK_NVRTC_MINOR", 0));
}
int nvrtcGetNumSupportedArchs(int* count) { return answer(count, architecture_count); }

int nvrtcGetSupportedArchs(int* list) {
  std::copy_n(is_12() ? architectures_of_12 : architectures_of_13, architecture_count, list);
  return 0;
}

int nvrtcCreateProgram(void** program, const char*, const char*, int, const char* const*,
                       const char* const*) {
  return answer<void*>(program, nullptr);
}
int nvrtcCompileProgram(void*, int, const char* const*) {
  constexpr int builtin_operation_failure = 7;
  return setting("MOCK_LACKS_BUILTINS", 0) == (is_12() ? 12 : 13) ? builtin_operation_failure : 0;
}
}
