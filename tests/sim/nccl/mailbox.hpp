// How the simulated GPUs of separate processes meet: through files in a directory that their unique id names.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace sim::nccl {

class Mailbox {
 public:
  static std::string make_directory();

  /// Faults if the directory is not there, or another process has this rank.
  Mailbox(const std::string& directory, int rank, int ranks);
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  /// The last to leave removes the directory.
  ~Mailbox();

  /// Each rank's next letter, or nothing if one has left without posting it.
  std::optional<std::vector<std::string>> exchange(const std::string& letter);

 private:
  [[nodiscard]] std::filesystem::path file(const std::string& kind, int rank) const;

  std::filesystem::path directory_;
  int rank_, ranks_;
  long round_ = 0;
};

}  // namespace sim::nccl
