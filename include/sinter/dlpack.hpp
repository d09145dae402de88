// Passing tensors to and from other libraries through DLPack, with no copy. These are templates over the
// structs of whichever <dlpack/dlpack.h> the program includes, so Sinter itself needs none.
#pragma once

#include <sinter/sharing.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

struct DLManagedTensor;

namespace sinter {
namespace detail::dlpack {

// DLDeviceType.
inline constexpr int cpu = 1, cuda = 2, cuda_host = 3, cuda_managed = 13;
inline constexpr std::uint32_t major_version = 1;
inline constexpr std::uint64_t read_only = 1;

/// DLDataTypeCode.
template <class T>
inline constexpr std::uint8_t code_of = std::is_same_v<T, bool>       ? 6
                                        : std::is_same_v<T, bfloat16> ? 4
                                        : ir::Floating<T>             ? 2
                                        : std::is_unsigned_v<T>       ? 1
                                                                      : 0;

inline std::string type_name(int code, int bits, int lanes) {
  constexpr const char* kinds[] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const std::string name =
      code < std::ssize(kinds) ? ir::text(kinds[code], bits) : ir::text("type code ", code);
  return lanes == 1 ? name : ir::text(name, 'x', lanes);
}

inline Device device_of(int type, int index, ir::Location at) {
  if (type == cpu || type == cuda_host) return Device::cpu();
  if (type == cuda || type == cuda_managed) return Device::cuda(index);
  throw DeviceError(ir::text("from_dlpack: the tensor is on a device of type ", type,
                             ". Move it to the CPU or to CUDA first.", at));
}

template <class Managed>
struct Export {
  Managed managed{};
  Shape shape;
  runtime::SharedMemory memory;
};

template <class Managed>
struct Import {
  Import() = default;
  Import(const Import&) = delete;
  Import& operator=(const Import&) = delete;
  ~Import() {
    if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
  }

  Managed* managed = nullptr;
};

}  // namespace detail::dlpack

/// Computes `x`, waits for it, and gives it as a `DLManagedTensor`, or a `DLManagedTensorVersioned` if that
/// is named. The receiver must not write to it, and calls its deleter when done.
///
/// Given the CUDA `stream` that will read it, that stream waits and the host does not. The deleter may then
/// be called as soon as the reads are queued, and the stream must live until it is.
template <class Managed = DLManagedTensor, detail::TensorLike X>
[[nodiscard]] Managed* to_dlpack(const X& x, std::optional<CUstream_st*> stream = std::nullopt) {
  namespace dlpack = detail::dlpack;
  using T = detail::ElementOf<X>;
  const runtime::ValueRef& value = detail::handle_of(x);
  auto own = std::make_unique<dlpack::Export<Managed>>();
  own->shape = value->shape;
  // PyTorch has no negative strides.
  own->memory = runtime::lend(value, runtime::Strides::not_negative, stream);

  Managed& managed = own->managed;
  auto& tensor = managed.dl_tensor;
  const bool is_on_gpu = value->device.kind() == Device::Kind::cuda;
  tensor.data = const_cast<void*>(own->memory.first);
  tensor.device = {static_cast<decltype(tensor.device.device_type)>(is_on_gpu ? dlpack::cuda : dlpack::cpu),
                   value->device.index()};
  tensor.ndim = own->shape.rank();
  tensor.dtype = {dlpack::code_of<T>, 8 * sizeof(T), 1};
  tensor.shape = own->shape.begin();
  tensor.strides = own->memory.strides.begin();
  if constexpr (requires { managed.version; }) {
    managed.version = {dlpack::major_version, 0};
    managed.flags = dlpack::read_only;
  }
  managed.deleter = [](Managed* self) { delete static_cast<dlpack::Export<Managed>*>(self->manager_ctx); };
  managed.manager_ctx = own.release();
  return &managed;
}

/// `wrap` for a `DLManagedTensor` or a `DLManagedTensorVersioned` with elements of type `T`. Sinter calls its
/// deleter when it is done with the memory. If this throws, the caller still owns it.
template <ir::Element T = float, class Managed>
Tensor<T> from_dlpack(Managed* managed, ir::Location at = ir::Location::here()) {
  namespace dlpack = detail::dlpack;
  if (managed == nullptr)
    throw Error(ir::text("from_dlpack: the pointer is null. Has the capsule been used already?", at));
  if constexpr (requires { managed->version; }) {
    if (managed->version.major != dlpack::major_version) {
      throw Error(ir::text("from_dlpack: the tensor is of DLPack ", managed->version.major,
                           ". Ask its library for version 1.", at));
    }
  }
  const auto& tensor = managed->dl_tensor;
  if (tensor.dtype.code != dlpack::code_of<T> || tensor.dtype.bits != 8 * sizeof(T) ||
      tensor.dtype.lanes != 1) {
    throw Error(ir::text("from_dlpack: the tensor holds ",
                         dlpack::type_name(tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes),
                         ", not ", ir::name_of(ir::dtype_of<T>),
                         ". Name its type, or convert it in its own library.", at));
  }
  if (tensor.ndim < 0 || tensor.ndim > ir::max_rank || (tensor.ndim > 0 && tensor.shape == nullptr))
    throw ShapeError(
        ir::text("from_dlpack: the tensor claims ", tensor.ndim, " axes. Give a shape of 0 to 62.", at));

  const Device device =
      dlpack::device_of(static_cast<int>(tensor.device.device_type), tensor.device.device_id, at);
  Shape shape;
  const auto owner = std::make_shared<dlpack::Import<Managed>>();
  runtime::SharedMemory memory{nullptr, {}, owner};
  if (tensor.data != nullptr) memory.first = static_cast<const std::byte*>(tensor.data) + tensor.byte_offset;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    shape.push_back(tensor.shape[axis]);
    if (tensor.strides != nullptr) memory.strides.push_back(tensor.strides[axis]);
  }
  Tensor<T> result(runtime::borrow({shape, ir::dtype_of<T>, device}, std::move(memory), "from_dlpack", at));
  owner->managed = managed;
  return result;
}

}  // namespace sinter
