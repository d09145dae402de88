#include "cudnn/fusion.hpp"

#include "fault.hpp"
#include "half.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace sim::cudnn {
namespace {

using Index = std::array<std::int64_t, 4>;

struct Port {
  explicit Port(const Description& tensor)
      : id(tensor.numbers.at(CUDNN_ATTR_TENSOR_UNIQUE_ID).at(0)),
        type(tensor.numbers.at(CUDNN_ATTR_TENSOR_DATA_TYPE).at(0)),
        alignment(tensor.numbers.at(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT).at(0)),
        is_virtual(tensor.numbers.at(CUDNN_ATTR_TENSOR_IS_VIRTUAL).at(0) != 0),
        is_by_value(tensor.numbers.at(CUDNN_ATTR_TENSOR_IS_BY_VALUE).at(0) != 0) {
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      extents[axis] = tensor.numbers.at(CUDNN_ATTR_TENSOR_DIMENSIONS).at(axis);
      strides[axis] = tensor.numbers.at(CUDNN_ATTR_TENSOR_STRIDES).at(axis);
    }
  }

  /// Integers and bools are only ever virtual, and are held as floats.
  [[nodiscard]] Element element() const {
    return type == CUDNN_DATA_HALF       ? Element::f16
           : type == CUDNN_DATA_BFLOAT16 ? Element::bf16
                                         : Element::f32;
  }

  [[nodiscard]] std::uint64_t offset_of(const Index& at) const {
    return (at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2] + at[3] * strides[3]) *
           bytes_of(element());
  }

  std::int64_t id, type, alignment;
  bool is_virtual, is_by_value;
  Index extents{}, strides{};
};

/// Row-major. An axis of extent 1 takes any index.
struct Array {
  template <class Make>
  static Array of(const Index& extents, Make make) {
    Array array{extents, {}};
    for (Index at{}; at[0] < extents[0];) {
      array.elements.push_back(make(at));
      for (std::size_t axis = 3; ++at[axis] == extents[axis] && axis > 0; --axis) at[axis] = 0;
    }
    return array;
  }

  float operator[](const Index& at) const {
    std::int64_t place = 0;
    for (std::size_t axis = 0; axis < at.size(); ++axis)
      place = place * extents[axis] + (extents[axis] == 1 ? 0 : at[axis]);
    return elements.at(place);
  }

  Index extents;
  std::vector<float> elements;
};

class Evaluation {
 public:
  Evaluation(const Description& graph, const Pointers& pointers, GlobalMemory& memory, int device)
      : pointers_(pointers), memory_(memory), device_(device) {
    for (const Description::Ref& operation : graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
      for (const auto& [name, parts] : operation->parts) {
        if (parts[0]->type == CUDNN_BACKEND_TENSOR_DESCRIPTOR) bind(Port(*parts[0]));
      }
    }
  }

  void run(const Description& operation) {
    const auto part = [&](cudnnBackendAttributeName_t name) -> const Description& {
      return *operation.parts.at(name)[0];
    };
    const auto input = [&](cudnnBackendAttributeName_t name) {
      return operation.parts.contains(name) ? read(Port(part(name))) : Array{{1, 1, 1, 1}, {0}};
    };
    if (operation.type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) {
      const Array a = input(CUDNN_ATTR_OPERATION_MATMUL_ADESC), b = input(CUDNN_ATTR_OPERATION_MATMUL_BDESC);
      return write(Port(part(CUDNN_ATTR_OPERATION_MATMUL_CDESC)), [&](const Index& at) {
        float sum = 0;
        for (std::int64_t i = 0; i < a.extents[3]; ++i)
          sum += a[{at[0], at[1], at[2], i}] * b[{at[0], at[1], i, at[3]}];
        return sum;
      });
    }
    if (operation.type == CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR) {
      const Port from(part(CUDNN_ATTR_OPERATION_RESHAPE_XDESC)), to(part(CUDNN_ATTR_OPERATION_RESHAPE_YDESC));
      const auto turned = [](const Index& x) { return Index{x[0], x[1], x[3], x[2]}; };
      if (to.extents != turned(from.extents) || to.strides != turned(from.strides))
        fail(CUDA_ERROR_NOT_SUPPORTED, "only reshapes that transpose are simulated");
      return write(to, [&, x = read(from)](const Index& at) { return x[turned(at)]; });
    }
    if (operation.type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) {
      const Array x = input(CUDNN_ATTR_OPERATION_REDUCTION_XDESC);
      const Port y(part(CUDNN_ATTR_OPERATION_REDUCTION_YDESC));
      const auto kind =
          part(CUDNN_ATTR_OPERATION_REDUCTION_DESC).numbers.at(CUDNN_ATTR_REDUCTION_OPERATOR)[0];
      if (y.extents != Index{x.extents[0], x.extents[1], x.extents[2], 1} ||
          (kind != CUDNN_REDUCE_TENSOR_ADD && kind != CUDNN_REDUCE_TENSOR_MAX))
        fail(CUDA_ERROR_NOT_SUPPORTED, "only sums and maxima of rows are simulated");
      return write(y, [&](Index at) {
        float total = x[at];
        while (++at[3] < x.extents[3])
          total = kind == CUDNN_REDUCE_TENSOR_ADD ? total + x[at] : std::max(total, x[at]);
        return total;
      });
    }
    const Array x = input(CUDNN_ATTR_OPERATION_POINTWISE_XDESC),
                b = input(CUDNN_ATTR_OPERATION_POINTWISE_BDESC),
                t = input(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    const Description& settings = part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const std::int64_t mode = settings.numbers.at(CUDNN_ATTR_POINTWISE_MODE)[0];
    write(Port(part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC)), [&](const Index& at) {
      if (mode != CUDNN_POINTWISE_GEN_INDEX) return pointwise(mode, x[at], b[at], t[at]);
      return static_cast<float>(at.at(settings.numbers.at(CUDNN_ATTR_POINTWISE_AXIS)[0]));
    });
  }

 private:
  static float pointwise(std::int64_t mode, float x, float b, float t) {
    if (mode == CUDNN_POINTWISE_ADD) return x + b;
    if (mode == CUDNN_POINTWISE_SUB) return x - b;
    if (mode == CUDNN_POINTWISE_MUL) return x * b;
    if (mode == CUDNN_POINTWISE_DIV) return x / b;
    if (mode == CUDNN_POINTWISE_EXP) return std::exp(x);
    if (mode == CUDNN_POINTWISE_LOG) return std::log(x);
    if (mode == CUDNN_POINTWISE_IDENTITY) return x;
    if (mode == CUDNN_POINTWISE_CMP_GE) return x >= b ? 1 : 0;
    if (mode == CUDNN_POINTWISE_BINARY_SELECT) return t != 0 ? x : b;
    fail(CUDA_ERROR_NOT_SUPPORTED, "pointwise mode ", mode, " is not simulated");
  }

  void bind(const Port& port) {
    if (port.is_virtual) return;
    if (!pointers_.contains(port.id))
      fail(CUDA_ERROR_INVALID_VALUE, "the variant pack lacks tensor ", port.id);
    const std::uint64_t pointer = pointers_.at(port.id);
    if (port.is_by_value) {
      values_[port.id] = {port.extents, {*std::bit_cast<const float*>(pointer)}};
    } else if (pointer % port.alignment != 0) {
      fail(CUDA_ERROR_INVALID_VALUE, "tensor ", port.id, " is not aligned to ", port.alignment, " bytes");
    }
  }

  Array read(const Port& port) {
    if (port.is_virtual || port.is_by_value) return values_.at(port.id);
    const std::uint64_t first = pointers_.at(port.id);
    const Region& region = memory_.at(first, device_);
    return Array::of(port.extents, [&](const Index& at) {
      return with_element(port.element(), [&]<class Stored>(Stored, auto) {
        return static_cast<float>(
            *reinterpret_cast<const Stored*>(region.read(first + port.offset_of(at), sizeof(Stored))));
      });
    });
  }

  void write(const Port& port, const std::function<float(const Index&)>& make) {
    values_[port.id] = Array::of(port.extents, [&](const Index& at) {
      return with_element(port.element(), [&]<class Stored>(Stored, auto) {
        const auto rounded = static_cast<Stored>(make(at));
        if (!port.is_virtual) {
          const std::uint64_t first = pointers_.at(port.id);
          std::byte* place = memory_.at(first, device_).write(first + port.offset_of(at), sizeof rounded);
          *reinterpret_cast<Stored*>(place) = rounded;
        }
        return static_cast<float>(rounded);
      });
    });
  }

  Pointers pointers_;
  GlobalMemory& memory_;
  int device_;
  std::map<std::int64_t, Array> values_;  // By id.
};

}  // namespace

std::function<void()> launch_fusion(const Description::Ref& graph, const Pointers& pointers,
                                    GlobalMemory& memory, int device) {
  return [graph, start = Evaluation(*graph, pointers, memory, device)] {
    Evaluation evaluation = start;
    for (const Description::Ref& operation : graph->parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS))
      evaluation.run(*operation);
  };
}

}  // namespace sim::cudnn
