// What the runtime asks of a device.
#pragma once

#include <sinter/ir/dtype.hpp>
#include <sinter/ir/error.hpp>
#include <sinter/jit/target.hpp>
#include <sinter/runtime/devices/timeline.hpp>

#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace sinter::runtime {

/// A loaded kernel. It stays valid while any copy of this exists.
class KernelHandle {
 public:
  /// Releasing `module` unloads the kernel. Without one it stays until the process ends.
  KernelHandle(void* address = nullptr, std::shared_ptr<void> module = nullptr)
      : address_(address), module_(std::move(module)) {}

  template <class T>
  explicit operator T*() const {
    return reinterpret_cast<T*>(address_);
  }

  /// Whether dropping this copy would unload it.
  [[nodiscard]] bool is_last_copy() const { return module_.use_count() == 1; }

  bool operator==(const KernelHandle& other) const { return address_ == other.address_; }

 private:
  void* address_;
  std::shared_ptr<void> module_;
};

/// Work that a device has recorded and can issue again in one call, on the same addresses.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void replay() = 0;
};

/// A device: memory, and one in-order queue of work. Failures are `DeviceError`s.
///
/// `allocate` and `release` may be called from any thread at any time, static destructors included.
/// The other calls may come from any thread too, but one at a time. Back ends are never destroyed.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const jit::Target& target() const = 0;

  /// A block of `bytes` > 0, aligned to at least 64 bytes (256 on a GPU).
  virtual void* allocate(std::size_t bytes) = 0;
  /// Queued work may still use the block: whoever gets it next is queued behind that work.
  virtual void release(void* block, std::size_t bytes) noexcept = 0;
  /// Keeps `owner` until the queued work is done. Like `release`, it may be called at any time.
  // NOLINTNEXTLINE(performance-unnecessary-value-param)
  virtual void hold(std::shared_ptr<const void> /*owner*/) noexcept {}

  /// Queues a copy. The caller may overwrite `host` as soon as this returns.
  virtual void upload(void* device, const void* host, std::size_t bytes) = 0;
  /// Waits for queued work, then copies.
  virtual void download(void* host, const void* device, std::size_t bytes) = 0;
  /// Queues a copy between two ranges of this device that do not overlap.
  void copy(void* to, const void* from, std::size_t bytes) {
    if (bytes > 0) queue_copy(to, from, bytes);
  }
  virtual void synchronize() = 0;

  /// Finds each kernel in memory or on disk, and compiles the rest together.
  virtual std::vector<KernelHandle> load(std::span<const jit::KernelSource> sources) = 0;
  virtual void launch(const KernelHandle& kernel, const jit::Grid& grid,
                      std::span<const ir::Word> arguments) = 0;
  virtual void gemm(const jit::Gemm& gemm, const void* a, const void* b, void* c) = 0;
  virtual void gemm_plus_bias(const jit::Gemm& /*gemm*/, const void* /*a*/, const void* /*b*/,
                              const void* /*bias*/, void* /*c*/) {
    throw DeviceError("this device has no library that adds a bias to a product");
  }
  /// Only for the types that `target` names.
  virtual void convolve(const jit::Convolution& /*convolution*/, const void* /*a*/, const void* /*b*/,
                        void* /*result*/) {
    throw DeviceError("this device has no library for convolutions");
  }

  /// Only for what `target` says that a library takes. There is an address or a number for each part.
  virtual void attend(const jit::Attention& /*attention*/, std::span<const ir::Word> /*parts*/) {
    throw DeviceError("this device has no library for attention");
  }

  void call(const jit::LibraryCall& work, std::span<const ir::Word> arguments) {
    if (const auto* attention = std::get_if<jit::Attention>(&work)) return attend(*attention, arguments);
    const auto address = [&](std::size_t i) { return ir::from_word<void*>(arguments[i]); };
    const auto* product = std::get_if<jit::Gemm>(&work);
    if (product != nullptr && product->has_bias)
      return gemm_plus_bias(*product, address(0), address(1), address(2), address(3));
    if (product != nullptr) return gemm(*product, address(0), address(1), address(2));
    convolve(std::get<jit::Convolution>(work), address(0), address(1), address(2));
  }

  /// Records, without running them, the launches and library calls that `issue` makes; each must have been
  /// run once before. Returns null, without calling `issue`, on a device that gains nothing from it.
  virtual std::unique_ptr<Recording> record(const std::function<void()>& /*issue*/) { return nullptr; }

  virtual std::unique_ptr<Timeline> new_timeline() { return std::make_unique<Timeline>(); }

 private:
  virtual void queue_copy(void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); }
};

}  // namespace sinter::runtime
