// Libraries opened at run time, and their functions.
#pragma once

#include <sinter/ir/error.hpp>

#include <dlfcn.h>
#include <link.h>

#include <string>
#include <utility>

namespace sinter::jit::system {

/// An opened library, or the reason why it did not open. No destructor closes it: its code may
/// still be running, or be called by a static destructor.
class SharedLibrary {
 public:
  SharedLibrary() = default;

  /// Opens a path, or has the system's loader find a bare name.
  explicit SharedLibrary(const std::string& name) : handle_(::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ != nullptr) return;
    const char* reason = ::dlerror();
    failure_ = reason != nullptr ? reason : name + ": cannot be opened";
  }

  explicit operator bool() const { return handle_ != nullptr; }
  [[nodiscard]] const std::string& failure() const { return failure_; }

  /// Unloads it. No copy of this object, and none of its functions, may be used again.
  void close() {
    if (handle_ != nullptr) ::dlclose(std::exchange(handle_, nullptr));
  }

  /// Where the loader found it.
  [[nodiscard]] std::string path() const {
    link_map* map = nullptr;
    const bool known =
        handle_ != nullptr && ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0;
    return known ? map->l_name : "";
  }

  /// A function of this library or of one that it needs, or null.
  template <class Signature>
  Signature* find(const char* name) const {
    return handle_ != nullptr ? reinterpret_cast<Signature*>(::dlsym(handle_, name)) : nullptr;
  }

 private:
  void* handle_ = nullptr;
  std::string failure_;
};

/// A function that the program or a globally loaded library defines, or null.
template <class Signature>
Signature* find_global(const char* name) {
  return reinterpret_cast<Signature*>(::dlsym(RTLD_DEFAULT, name));
}

[[noreturn, gnu::noinline]] inline void refuse_missing(const char* function) {
  throw DeviceError(ir::text("the library that should define ", function, " does not. Upgrade it."));
}

/// A library's function, which knows its name for the sake of messages. One that the library lacks is an
/// error only when called.
template <class Signature>
class Function;

template <class Result, class... Parameters>
class Function<Result(Parameters...)> {
 public:
  Function(const SharedLibrary& library, const char* name)
      : name_(name), address_(library.find<Result(Parameters...)>(name)) {}

  explicit operator bool() const { return address_ != nullptr; }
  [[nodiscard]] const char* name() const { return name_; }

  Result operator()(Parameters... arguments) const {
    if (address_ == nullptr) refuse_missing(name_);
    return address_(arguments...);
  }

 private:
  const char* name_;
  Result (*address_)(Parameters...);
};

}  // namespace sinter::jit::system
