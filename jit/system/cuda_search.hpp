// Where NVIDIA's libraries may be installed.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/files.hpp>
#include <sinter/jit/system/shared_library.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace sinter::jit::system {

/// The folders that hold Python's packages, in environments, on PYTHONPATH and in the system.
inline std::vector<std::string> python_folders() {
  const std::string home = environment("HOME");
  const std::string prefixes[] = {environment("VIRTUAL_ENV"),
                                  environment("CONDA_PREFIX"),
                                  parent_of(parent_of(find_program("python3"))),
                                  home.empty() ? "" : home + "/.local",
                                  "/usr/local",
                                  "/usr"};
  std::vector<std::string> folders = split(environment("PYTHONPATH"), ':');
  std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
  for (const std::string& prefix : prefixes) {
    if (prefix.empty()) continue;
    const std::vector<std::string> found =
        matching_paths(literal_pattern(prefix) + "/lib*/python3*/*-packages");
    folders.insert(folders.end(), found.begin(), found.end());
  }
  return folders;
}

/// The folders of toolkits, conda environments and pip wheels, most specific first, existing or not.
/// Most CUDA 13 wheels share one folder; the others have one for each `component`.
inline std::vector<std::string> cuda_folders(const std::string& component) {
  std::vector<std::string> folders;
  const auto add_toolkit = [&](const std::string& root) {
    if (!root.empty()) folders.insert(folders.end(), {root + "/lib64", root + "/lib"});
  };
  if (component == "cudnn") add_toolkit(environment("CUDNN_PATH"));
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) add_toolkit(environment(name));
  add_toolkit("/usr/local/cuda");
  if (const std::string conda = environment("CONDA_PREFIX"); !conda.empty()) {
    folders.push_back(conda + "/lib");
    for (const std::string& target : matching_paths(literal_pattern(conda) + "/targets/*/lib"))
      folders.push_back(target);
  }
  for (const std::string& packages : python_folders()) {
    if (exists(packages + "/nvidia"))
      folders.insert(folders.end(),
                     {packages + "/nvidia/cu13/lib", packages + "/nvidia/" + component + "/lib"});
    if (exists(packages + "/torch")) folders.push_back(packages + "/torch/lib");
  }
  // Toolkits that nothing points to, newest first.
  const std::vector<std::string> others = matching_paths("/usr/local/cuda-1[0-9]*");
  std::for_each(others.rbegin(), others.rend(), add_toolkit);
  if (exists("/opt/cuda")) add_toolkit("/opt/cuda");
  return folders;
}

/// Looks for one library, which may go by several file names.
class CudaSearch {
 public:
  CudaSearch(const std::vector<std::string>& names, const std::vector<std::string>& folders) {
    // Whoever puts a library in this folder wants no other, even if theirs turns out not to work.
    if (const std::string chosen = environment("SINTER_CUDA_LIBRARIES"); !chosen.empty()) {
      if (!exists(chosen + "/.")) {
        throw DeviceError(
            "SINTER_CUDA_LIBRARIES is \"" + chosen +
            "\", which is not a folder. Set it to one that holds NVIDIA's libraries, or unset it.");
      }
      look_in(chosen, names);
      if (!candidates_.empty()) return;
    }
    candidates_ = names;
    places_.emplace_back("the system loader's path");
    for (const std::string& folder : folders) look_in(folder, names);
  }

  /// What to open, in order: files that exist, and bare names for the system's loader.
  [[nodiscard]] const std::vector<std::string>& candidates() const { return candidates_; }

  /// The first candidate that opens, if any does. Those before it are rejected.
  [[nodiscard]] SharedLibrary open_first() {
    for (const std::string& candidate : candidates_) {
      SharedLibrary library(candidate);
      if (library) return library;
      reject(library.failure());
    }
    return {};
  }

  /// Notes why a candidate will not do.
  void reject(const std::string& reason) {
    if (rejections_.find(reason) == std::string::npos) rejections_ += "\n  " + reason;
  }

  /// The end of an error message: what was rejected, and where we looked.
  [[nodiscard]] std::string report() const { return rejections_ + "\n  Searched: " + join(places_, ", "); }

 private:
  void look_in(const std::string& folder, const std::vector<std::string>& names) {
    if (std::find(places_.begin(), places_.end(), folder) != places_.end()) return;
    places_.push_back(folder);
    for (const std::string& name : names) {
      if (exists(folder + '/' + name)) candidates_.push_back(folder + '/' + name);
    }
  }

  std::vector<std::string> candidates_, places_;
  std::string rejections_;
};

/// The version to assume where there is no driver to ask.
inline constexpr int any_driver = 13'990;

/// The newest major version of the toolkit that serves compute capability `gpu` under this driver.
/// CUDA 13 dropped the GPUs before sm_75.
inline int newest_toolkit(int gpu, int driver_version) {
  return driver_version >= 13000 && gpu >= 75 ? 13 : 12;
}

/// Looks for a toolkit library of major version `newest` or older, newest first.
inline CudaSearch search_toolkit(const std::string& library, const std::string& component, int newest) {
  std::vector<std::string> names;
  for (int version = std::min(newest, 13); version >= 12; --version) {
    names.push_back(library + ".so." + std::to_string(version));
  }
  return {names, cuda_folders(component)};
}

/// cuDNN 9 has one file name for CUDA 12 and 13.
inline CudaSearch search_cudnn() { return {{"libcudnn.so.9"}, cuda_folders("cudnn")}; }

/// CUDA's versions are numbered 1000 * major + 10 * minor.
inline std::string cuda_version_text(int version) {
  return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

}  // namespace sinter::jit::system
