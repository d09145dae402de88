// Where NVIDIA's libraries may be installed.
#pragma once

#include <sinter/jit/system/environment.hpp>
#include <sinter/jit/system/files.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace sinter::jit::system {

/// The folders of toolkits, conda environments and pip wheels, most specific first, existing or not.
/// CUDA 13 wheels share one folder; those of CUDA 12 have one for each `component`.
inline std::vector<std::string> cuda_folders(const std::string& component) {
  std::vector<std::string> folders;
  for (const std::string& toolkit :
       {environment("CUDA_HOME"), environment("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (!toolkit.empty()) folders.insert(folders.end(), {toolkit + "/lib64", toolkit + "/lib"});
  }
  const std::string conda = environment("CONDA_PREFIX"), home = environment("HOME");
  if (!conda.empty()) folders.push_back(conda + "/lib");

  const std::string python_prefixes[] = {
      environment("VIRTUAL_ENV"),           conda,        parent_of(parent_of(find_program("python3"))),
      home.empty() ? "" : home + "/.local", "/usr/local", "/usr"};
  for (const std::string& prefix : python_prefixes) {
    if (prefix.empty()) continue;
    for (const std::string& wheels : matching_paths(prefix + "/lib/python3*/*-packages/nvidia")) {
      folders.insert(folders.end(), {wheels + "/cu13/lib", wheels + '/' + component + "/lib"});
    }
  }
  return folders;
}

/// Looks for one library, which may go by several file names.
class CudaSearch {
 public:
  CudaSearch(const std::vector<std::string>& names, const std::vector<std::string>& folders) {
    // Whoever puts a library in this folder wants no other, even if theirs turns out not to work.
    if (const std::string chosen = environment("SINTER_CUDA_LIBRARIES"); !chosen.empty()) {
      look_in(chosen, names);
      if (!candidates_.empty()) return;
    }
    candidates_ = names;
    places_.emplace_back("the system loader's path");
    for (const std::string& folder : folders) look_in(folder, names);
  }

  /// What to open, in order: files that exist, and bare names for the system's loader.
  [[nodiscard]] const std::vector<std::string>& candidates() const { return candidates_; }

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

/// CUDA's versions are numbered 1000 * major + 10 * minor.
inline std::string cuda_version_text(int version) {
  return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

}  // namespace sinter::jit::system
