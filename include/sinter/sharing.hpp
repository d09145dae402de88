// Sharing memory with the rest of the program: its arrays as tensors, and tensors as spans.
#pragma once

#include <sinter/runtime/api/sharing.hpp>
#include <sinter/tensor.hpp>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace sinter {

struct WrapOptions {
  std::vector<std::int64_t> strides{};  ///< In elements; they may be 0 or negative. By default, row-major.
  Device device = Device::cpu();        ///< Where the memory is.
  std::shared_ptr<const void> owner{};  ///< Kept for as long as Sinter may read the memory.
};

/// A tensor that reads the caller's memory, with no copy. Sinter never writes to it. The caller must neither
/// change nor free it until each result that it wants has been computed, as by `eval`; a view stays a view
/// until it is `clone`d. After changing the memory, wrap it again.
template <ir::Element T>
Tensor<T> wrap(const T* data, const Shape& shape, WrapOptions options = {},
               ir::Location at = ir::Location::here()) {
  return Tensor<T>(runtime::borrow({shape, ir::dtype_of<T>, options.device},
                                   {data, Shape(options.strides), std::move(options.owner)}, "wrap", at));
}

/// A tensor's elements on the host, in row-major order. They stay valid and unchanged while this object
/// lives, and it converts to `std::span<const T>`.
template <class T>
class HostSpan {
 public:
  [[nodiscard]] const T* data() const { return first_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size_; }
  const T& operator[](std::size_t index) const { return data()[index]; }

 private:
  template <detail::TensorLike X>
  friend HostSpan<detail::ElementOf<X>> host_span(const X& x);

  HostSpan(const runtime::SharedMemory& memory, std::int64_t size)
      : first_(memory.owner, static_cast<const T*>(memory.first)), size_(static_cast<std::size_t>(size)) {}

  std::shared_ptr<const T> first_;
  std::size_t size_;
};

/// Computes `x` and gives its elements. They are copied only from a GPU, or from a view that is not
/// row-major.
template <detail::TensorLike X>
[[nodiscard]] HostSpan<detail::ElementOf<X>> host_span(const X& x) {
  runtime::ValueRef value = detail::handle_of(x);
  if (value->device.kind() == Device::Kind::cuda) value = runtime::transfer(value, Device::cpu());
  return {runtime::lend(value, runtime::Strides::row_major), value->shape.elements()};
}

/// Computes `x` and copies its elements, in row-major order, into host memory of exactly that size.
template <detail::TensorLike X>
void copy_into(std::span<detail::ElementOf<X>> destination, const X& x,
               ir::Location at = ir::Location::here()) {
  if (std::ssize(destination) != x.size()) {
    throw ShapeError(ir::text("copy_into: shape ", x.shape(), " has ", x.size(), " elements, and the span ",
                              destination.size(), ". Resize the destination.", at));
  }
  runtime::download(detail::handle_of(x), destination.data());
}

}  // namespace sinter
