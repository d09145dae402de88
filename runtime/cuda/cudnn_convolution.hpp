// A convolution as a cuDNN graph.
#pragma once

#include <sinter/ir/dtype.hpp>
#include <sinter/jit/target.hpp>
#include <sinter/runtime/cuda/cudnn.hpp>
#include <sinter/runtime/cuda/data_type.hpp>

#include <cstdint>

namespace sinter::runtime::cuda::cudnn {

/// One value for each tensor of a convolution. A gradient takes the place of its tensor.
template <class T>
struct Tensors {
  T x, w, y;

  auto operator<=>(const Tensors&) const = default;
};

inline constexpr Tensors<std::int64_t> tensor_ids{'x', 'w', 'y'};

/// Each pass has its own names for the same attributes.
struct Operation {
  Kind kind;
  Attribute alpha, beta, convolution;
  Tensors<Attribute> tensors;
};

inline Operation operation_of(jit::Convolution::Pass pass) {
  using enum Attribute;
  if (pass == jit::Convolution::Pass::forward) {
    return {
        Kind::forward, forward_alpha, forward_beta, forward_convolution, {forward_x, forward_w, forward_y}};
  }
  if (pass == jit::Convolution::Pass::input_gradient) {
    return {Kind::input_gradient,
            input_gradient_alpha,
            input_gradient_beta,
            input_gradient_convolution,
            {input_gradient_x, input_gradient_w, input_gradient_y}};
  }
  return {Kind::weight_gradient,
          weight_gradient_alpha,
          weight_gradient_beta,
          weight_gradient_convolution,
          {weight_gradient_x, weight_gradient_w, weight_gradient_y}};
}

/// `alignments` are in bytes. cuDNN infers the groups from the channels of x and w.
inline Descriptor describe(const Library& cudnn, const jit::Convolution& c,
                           const Tensors<std::int64_t>& alignments) {
  using enum Attribute;
  const auto type = floating_type_in<DataType>(c.dtype),
             compute = floating_type_in<DataType>(ir::widened(c.dtype));
  // Extents are always listed with the channels second. The strides say that they are stored last.
  const auto tensor = [&](std::int64_t id, std::int64_t alignment, std::int64_t count, std::int64_t channels,
                          jit::Convolution::Pair image) {
    const auto [height, width] = image;
    return Descriptor(cudnn, Kind::tensor)
        .set(tensor_type, {type})
        .set(tensor_extents, {count, channels, height, width})
        .set<std::int64_t>(tensor_strides, {height * width * channels, 1, width * channels, channels})
        .set(tensor_id, {id})
        .set(tensor_alignment, {alignment})
        .finalize();
  };

  Descriptor convolution(cudnn, Kind::convolution);
  convolution.set(compute_type, {compute})
      .set(convolution_mode, {ConvolutionMode::cross_correlation})
      .set<std::int64_t>(spatial_rank, {2})
      .set(padding_before, {c.padding[0], c.padding[1]})
      .set(padding_after, {c.padding[0], c.padding[1]})
      .set(dilations, {c.dilation[0], c.dilation[1]})
      .set(filter_strides, {c.stride[0], c.stride[1]})
      .finalize();

  const Operation names = operation_of(c.pass);
  Descriptor operation(cudnn, names.kind);
  operation.set(names.tensors.x, tensor(tensor_ids.x, alignments.x, c.batch, c.in_channels, c.input))
      .set(names.tensors.w,
           tensor(tensor_ids.w, alignments.w, c.out_channels, c.in_channels / c.groups, c.filter))
      .set(names.tensors.y, tensor(tensor_ids.y, alignments.y, c.batch, c.out_channels, c.output))
      .set(names.convolution, convolution);
  if (compute == DataType::f32) {
    operation.set(names.alpha, {1.0F}).set(names.beta, {0.0F});
  } else {
    operation.set(names.alpha, {1.0}).set(names.beta, {0.0});
  }
  return Descriptor(cudnn, Kind::graph)
      .set(graph_operations, operation.finalize())
      .set(graph_handle, {cudnn.handle()})
      .finalize();
}

}  // namespace sinter::runtime::cuda::cudnn
