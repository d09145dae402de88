// Finding and starting cuDNN, and its descriptors as values.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/ir/warning.hpp>
#include <sinter/jit/system/cuda_search.hpp>
#include <sinter/jit/system/files.hpp>
#include <sinter/runtime/cuda/cudnn_api.hpp>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace sinter::runtime::cuda::cudnn {

/// cuDNN, with a handle on one stream.
class Library : public Api {
 public:
  /// The first that starts in the current context and was built for CUDA `toolkit` or older. If some were
  /// found and none will do, a warning says why.
  static std::optional<Library> open(int toolkit, driver::Stream stream) {
    const jit::system::CudaSearch search = jit::system::search_cudnn();
    std::string obstacles;
    for (const std::string& candidate : search.candidates()) {
      Library cudnn(candidate);
      const bool is_file = candidate.find('/') != std::string::npos;
      if (!cudnn.library && !is_file) continue;
      const std::string obstacle = cudnn.start(toolkit, stream);
      if (obstacle.empty()) return cudnn;
      if (obstacles.find(obstacle) == std::string::npos) obstacles += "\n  " + obstacle;
    }
    if (!obstacles.empty()) {
      ir::warn_once(
          "cudnn",
          ir::text("convolutions and attention will be slow, because cuDNN cannot be used. Install it for "
                   "this GPU and driver (pip install nvidia-cudnn-cu",
                   toolkit, ").", obstacles));
    }
    return std::nullopt;
  }

  [[nodiscard]] Handle handle() const { return handle_; }

  template <class Function, class... Arguments>
  void check(const Function& function, Arguments... arguments) const {
    const Status status = function(arguments...);
    if (status != Status::success) throw DeviceError(explain(status, function.name()));
  }

  /// Call it straight after the failure, on the same thread.
  [[nodiscard]] std::string explain(Status status, const char* call) const {
    char reason[512] = {};
    get_last_error(reason, sizeof reason - 1);
    return ir::text(call, " failed with ", get_status_name(status), " (", static_cast<int>(status), ") in ",
                    library.path(), reason[0] != '\0' ? ": " : "", reason);
  }

 private:
  explicit Library(const std::string& name) : Api{jit::system::SharedLibrary(name)} {}

  /// Returns "", or why it cannot be used.
  std::string start(int toolkit, driver::Stream stream) {
    if (!library) return library.failure();
    const std::string path = library.path();
    if (!create) return path + " does not define " + create.name();
    // libcudnn only forwards its calls, and aborts if it cannot load the part that serves them.
    const jit::system::SharedLibrary core(jit::system::parent_of(path) + "/libcudnn_graph.so.9");
    if (!core) return core.failure();
    const auto built_for = static_cast<int>(get_toolkit_version());
    if (built_for / 1000 > toolkit) return path + " is for CUDA " + jit::system::cuda_version_text(built_for);

    if (const Status status = create(&handle_); status != Status::success)
      return explain(status, create.name());
    const Status status = set_stream(handle_, stream);
    return status == Status::success ? "" : explain(status, set_stream.name());
  }

  Handle handle_ = nullptr;
};

constexpr ValueType type_of(Handle) { return ValueType::handle; }
constexpr ValueType type_of(DataType) { return ValueType::data_type; }
constexpr ValueType type_of(bool) { return ValueType::boolean; }
constexpr ValueType type_of(std::int64_t) { return ValueType::i64; }
constexpr ValueType type_of(float) { return ValueType::f32; }
constexpr ValueType type_of(double) { return ValueType::f64; }
constexpr ValueType type_of(const void*) { return ValueType::pointer; }
constexpr ValueType type_of(ConvolutionMode) { return ValueType::convolution_mode; }
constexpr ValueType type_of(HeuristicMode) { return ValueType::heuristic_mode; }
constexpr ValueType type_of(Pointwise) { return ValueType::pointwise_mode; }
constexpr ValueType type_of(Reduction) { return ValueType::reduction_operator; }
constexpr ValueType type_of(NumericalNote) { return ValueType::numerical_note; }

/// A shared reference to a descriptor. cuDNN may point into those that it was made from, so it keeps them.
class Descriptor {
 public:
  Descriptor(const Library& cudnn, Kind kind) : state_(std::make_shared<State>(cudnn)) {
    cudnn.check(cudnn.create_descriptor, kind, &state_->raw);
  }

  [[nodiscard]] RawDescriptor raw() const { return state_->raw; }
  [[nodiscard]] std::shared_ptr<const void> owner() const { return state_; }

  template <class T>
  Descriptor& set(Attribute attribute, std::initializer_list<T> values) {
    return set_all(attribute, values);
  }

  Descriptor& set(Attribute attribute, const Descriptor& part) {
    return set_all(attribute, std::vector{part});
  }

  /// `values` are contiguous.
  template <class Values>
  Descriptor& set_all(Attribute attribute, const Values& values) {
    return write(attribute, type_of(*values.begin()), values);
  }

  Descriptor& set_all(Attribute attribute, const std::vector<Descriptor>& parts) {
    std::vector<RawDescriptor> values;
    values.reserve(parts.size());
    for (const Descriptor& part : parts) {
      values.push_back(part.raw());
      state_->sources.push_back(part.owner());
    }
    return write(attribute, ValueType::descriptor, values);
  }

  Descriptor& finalize() {
    cudnn().check(cudnn().finalize, raw());
    return *this;
  }

  /// At most `capacity` elements.
  template <class T>
  [[nodiscard]] std::vector<T> get(Attribute attribute, std::size_t capacity) const {
    std::vector<T> values(capacity);
    values.resize(read(attribute, type_of(T{}), capacity, values.data()));
    return values;
  }

  [[nodiscard]] std::size_t count_parts(Attribute attribute) const {
    return read(attribute, ValueType::descriptor, 0, nullptr);
  }

  /// At most `capacity` descriptors. cuDNN fills in empty ones of the right `kind`.
  [[nodiscard]] std::vector<Descriptor> get_parts(Attribute attribute, Kind kind,
                                                  std::size_t capacity) const {
    if (capacity == 0) return {};
    std::vector<Descriptor> parts;
    std::vector<RawDescriptor> values;
    for (std::size_t i = 0; i < capacity; ++i) {
      values.push_back(parts.emplace_back(cudnn(), kind).raw());
      parts.back().state_->sources.push_back(owner());
    }
    const std::size_t count =
        read(attribute, ValueType::descriptor, capacity, static_cast<void*>(values.data()));
    while (parts.size() > count) parts.pop_back();
    return parts;
  }

 private:
  struct State {
    explicit State(const Library& owner) : cudnn(owner) {}
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    // NOLINTNEXTLINE(bugprone-exception-escape): a library that made the descriptor has this function.
    ~State() {
      if (raw != nullptr) cudnn.destroy_descriptor(raw);
    }

    const Library& cudnn;
    RawDescriptor raw = nullptr;
    std::vector<std::shared_ptr<const void>> sources;
  };

  [[nodiscard]] const Library& cudnn() const { return state_->cudnn; }

  template <class Values>
  Descriptor& write(Attribute attribute, ValueType type, const Values& values) {
    cudnn().check(cudnn().set_attribute, raw(), attribute, type, std::ssize(values),
                  static_cast<const void*>(std::data(values)));
    return *this;
  }

  std::size_t read(Attribute attribute, ValueType type, std::size_t capacity, void* values) const {
    std::int64_t count = 0;
    cudnn().check(cudnn().get_attribute, raw(), attribute, type, static_cast<std::int64_t>(capacity), &count,
                  values);
    return static_cast<std::size_t>(count);
  }

  std::shared_ptr<State> state_;
};

}  // namespace sinter::runtime::cuda::cudnn
