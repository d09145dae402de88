// How ranks tell each other what they are about to do, so that no disagreement ever reaches MPI or NCCL,
// where it would hang or corrupt.
#pragma once

#include <sinter/jit/system/environment.hpp>
#include <sinter/runtime/api/collectives.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// A message is a deed, which all ranks must share and which may have several lines, then a 0, then a word.
class Messenger {
 public:
  /// Returns when the request is over, or throws.
  using Wait = std::function<void(const Network::Request&)>;

  Messenger(Network& network, int ranks) : network_(network), ranks_(ranks) {}

  /// Each rank's message. If they are all the same, only their hashes travel.
  std::vector<std::string> gather(std::string message, const Wait& wait) {
    Header own{message.size(), 0};
    for (const char c : message) own.hash = ir::hash_combine(own.hash, static_cast<unsigned char>(c));
    all_gather({reinterpret_cast<const char*>(&own), sizeof own}, wait);
    std::vector<Header> headers(static_cast<std::size_t>(ranks_));
    received_.copy(reinterpret_cast<char*>(headers.data()), received_.size());
    if (std::count(headers.begin(), headers.end(), own) == ranks_) return {headers.size(), message};

    message.resize(std::max_element(headers.begin(), headers.end())->size);
    all_gather(std::move(message), wait);
    std::vector<std::string> messages;
    messages.reserve(headers.size());
    for (const Header& header : headers)
      messages.push_back(received_.substr(messages.size() * sent_.size(), header.size));
    return messages;
  }

  /// Each rank's word. If the deeds differ, every rank throws the same error, and the job can go on.
  std::vector<std::string> exchange(const std::string& deed, const std::string& word, const Wait& wait) {
    std::vector<std::string> messages = gather(deed + '\0' + word, wait);
    const auto deed_of = [&](std::size_t rank) {
      return messages[rank].substr(0, messages[rank].find('\0'));
    };
    for (std::size_t rank = 1; rank < messages.size(); ++rank) {
      if (deed_of(rank) != deed_of(0)) disagree(deed_of(0), rank, deed_of(rank));
    }
    for (std::string& message : messages) message.erase(0, deed.size() + 1);
    return messages;
  }

 private:
  struct Header {
    std::uint64_t size, hash;

    auto operator<=>(const Header&) const = default;
  };

  void all_gather(std::string bytes, const Wait& wait) {
    sent_ = std::move(bytes);
    received_.resize(sent_.size() * static_cast<std::size_t>(ranks_));
    const ir::Collective collective{
        .kind = ir::Collective::Kind::all_gather, .ranks = ranks_, .shape = {std::ssize(sent_)}};
    wait(network_.start(Network::Channel::control, collective, sent_.data(), received_.data()));
  }

  [[noreturn]] static void disagree(const std::string& first, std::size_t rank, const std::string& other) {
    std::vector<std::string> ours = jit::system::split(first, '\n'), theirs = jit::system::split(other, '\n');
    ours.emplace_back("does no more");
    theirs.push_back(ours.back());
    const auto [one, another] = std::mismatch(ours.begin(), ours.end() - 1, theirs.begin(), theirs.end() - 1);
    throw DistributedError(
        ir::text("rank 0 ", *one, ", but rank ", rank, ' ', *another,
                 ". Every rank must make the same collective calls, in the same order and on "
                 "tensors of the same shapes."));
  }

  Network& network_;
  int ranks_;
  std::string sent_, received_;  // The network may still use these after a wait has thrown.
};

}  // namespace sinter::runtime
