#include "nccl/mailbox.hpp"

#include "fault.hpp"

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>

namespace sim::nccl {

namespace fs = std::filesystem;

std::string Mailbox::make_directory() {
  std::string name = fs::temp_directory_path() / "sinter-nccl-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw Refusal{CUDA_ERROR_OPERATING_SYSTEM};
  return name;
}

Mailbox::Mailbox(const std::string& directory, int rank, int ranks)
    : directory_(directory), rank_(rank), ranks_(ranks) {
  std::error_code error;
  if (!fs::is_directory(directory_, error))
    fail(CUDA_ERROR_INVALID_VALUE, "the id is not one that ncclGetUniqueId gave, or has been used");
  if (!fs::create_directory(file("joined", rank), error))
    fail(CUDA_ERROR_INVALID_VALUE, "rank ", rank, " is taken");
}

Mailbox::~Mailbox() {
  std::error_code ignored;
  fs::create_directory(file("left", rank_), ignored);
  for (int rank = 0; rank < ranks_; ++rank) {
    if (!fs::exists(file("left", rank), ignored)) return;
  }
  fs::remove_all(directory_, ignored);
}

fs::path Mailbox::file(const std::string& kind, int rank) const {
  return directory_ / concat(kind, ".", rank);
}

std::optional<std::vector<std::string>> Mailbox::exchange(const std::string& letter) {
  using namespace std::chrono_literals;
  const std::string round = to_text(++round_);
  std::ofstream(file("draft", rank_), std::ios::binary) << letter;
  fs::rename(file("draft", rank_), file(round, rank_));

  const auto deadline = std::chrono::steady_clock::now() + 120s;
  std::vector<std::string> letters;
  for (int rank = 0; rank < ranks_; ++rank) {
    while (!fs::exists(file(round, rank))) {
      if (fs::exists(file("left", rank)) && !fs::exists(file(round, rank))) return std::nullopt;
      if (std::chrono::steady_clock::now() > deadline)
        fail(CUDA_ERROR_LAUNCH_TIMEOUT, "rank ", rank, " never came to this NCCL call, so a GPU would hang");
      std::this_thread::sleep_for(500us);
    }
    std::ostringstream text;
    text << std::ifstream(file(round, rank), std::ios::binary).rdbuf();
    letters.push_back(text.str());
  }
  fs::remove(file(to_text(round_ - 1), rank_));  // Whoever has posted this round has read the last.
  return letters;
}

}  // namespace sim::nccl
