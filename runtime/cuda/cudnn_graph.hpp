// Builds a cuDNN graph of several operations, on tensors of four axes.
#pragma once

#include <sinter/runtime/cuda/cudnn.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace sinter::runtime::cuda::cudnn {

struct GraphTensor {
  using Sizes = std::array<std::int64_t, 4>;

  enum class Home : std::uint8_t {
    nowhere,  ///< It only passes from one operation to the next.
    device,
    host,  ///< A scalar that is read when the plan is launched.
  };

  /// One that is never stored.
  static GraphTensor between(DataType type, const Sizes& extents) {
    return {type, extents, {extents[1] * extents[2] * extents[3], extents[2] * extents[3], extents[3], 1}};
  }

  [[nodiscard]] GraphTensor transposed() const {
    GraphTensor turned = *this;
    std::swap(turned.extents[2], turned.extents[3]);
    std::swap(turned.strides[2], turned.strides[3]);
    return turned;
  }

  DataType type;
  Sizes extents, strides;
  Home home = Home::nowhere;
  std::int64_t id = 0;  ///< The builder numbers those that are never stored.
};

/// Each operation is given its result, and returns it with its id.
class GraphBuilder {
 public:
  explicit GraphBuilder(const Library& cudnn) : cudnn_(cudnn) {}

  GraphTensor multiply(const GraphTensor& a, const GraphTensor& b, GraphTensor c) {
    using enum Attribute;
    const Descriptor settings =
        Descriptor(cudnn_, Kind::matmul).set(matmul_compute_type, {DataType::f32}).finalize();
    return add(Descriptor(cudnn_, Kind::matmul_operation).set(matmul_settings, settings),
               {{matmul_a, a}, {matmul_b, b}}, matmul_c, c);
  }

  /// Over the axes on which `y` has extent 1.
  GraphTensor reduce(Reduction reduction, const GraphTensor& x, GraphTensor y) {
    using enum Attribute;
    Descriptor settings(cudnn_, Kind::reduction);
    settings.set(reduction_operator, {reduction}).set(reduction_compute_type, {DataType::f32}).finalize();
    return add(Descriptor(cudnn_, Kind::reduction_operation).set(reduction_settings, settings),
               {{reduction_x, x}}, reduction_y, y);
  }

  /// The transpose of `x`, in a given type. cuDNN has it as a reshape whose strides are swapped too.
  GraphTensor transpose(const GraphTensor& x, DataType type) {
    GraphTensor y = x.transposed();
    y.type = type;
    y.home = GraphTensor::Home::nowhere;
    return add(Descriptor(cudnn_, Kind::reshape_operation), {{Attribute::reshape_x, x}}, Attribute::reshape_y,
               y);
  }

  /// By default the result is a float shaped like the first operand. `axis` is for `Pointwise::index`.
  GraphTensor apply(Pointwise function, const std::vector<GraphTensor>& operands,
                    const std::optional<GraphTensor>& y = std::nullopt, std::int64_t axis = -1) {
    using enum Attribute;
    Descriptor settings(cudnn_, Kind::pointwise);
    settings.set(pointwise_mode, {function})
        .set(pointwise_compute_type, {function == Pointwise::at_least ? DataType::boolean : DataType::f32});
    if (axis >= 0) settings.set(pointwise_axis, {axis});
    constexpr std::array ports{pointwise_x, pointwise_b, pointwise_t};
    Operands named;
    named.reserve(operands.size());
    for (const GraphTensor& operand : operands) named.emplace_back(ports.at(named.size()), operand);
    return add(Descriptor(cudnn_, Kind::pointwise_operation).set(pointwise_settings, settings.finalize()),
               named, pointwise_y, y.value_or(GraphTensor::between(DataType::f32, operands[0].extents)));
  }

  [[nodiscard]] Descriptor finish() const {
    return Descriptor(cudnn_, Kind::graph)
        .set_all(Attribute::graph_operations, operations_)
        .set(Attribute::graph_handle, {cudnn_.handle()})
        .finalize();
  }

 private:
  using Operands = std::vector<std::pair<Attribute, GraphTensor>>;

  GraphTensor add(Descriptor operation, const Operands& operands, Attribute port, GraphTensor result) {
    if (result.home == GraphTensor::Home::nowhere) result.id = next_id_++;
    for (const auto& [own, operand] : operands) operation.set(own, describe(operand));
    operations_.push_back(operation.set(port, describe(result)).finalize());
    return result;
  }

  [[nodiscard]] Descriptor describe(const GraphTensor& tensor) const {
    using enum Attribute;
    return Descriptor(cudnn_, Kind::tensor)
        .set(tensor_type, {tensor.type})
        .set_all(tensor_extents, tensor.extents)
        .set_all(tensor_strides, tensor.strides)
        .set(tensor_id, {tensor.id})
        .set<std::int64_t>(tensor_alignment, {16})
        .set(tensor_is_virtual, {tensor.home == GraphTensor::Home::nowhere})
        .set(tensor_is_by_value, {tensor.home == GraphTensor::Home::host})
        .finalize();
  }

  const Library& cudnn_;
  std::vector<Descriptor> operations_;
  std::int64_t next_id_ = 1000;
};

}  // namespace sinter::runtime::cuda::cudnn
