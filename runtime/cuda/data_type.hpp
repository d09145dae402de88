// Element types as CUDA's libraries number them.
#pragma once

#include <sinter/ir/dtype.hpp>

namespace sinter::runtime::cuda {

/// `DataType` is one library's enumeration.
template <class DataType>
constexpr DataType floating_type_in(ir::DType dtype) {
  if (dtype == ir::DType::bf16) return DataType::bf16;
  if (dtype == ir::DType::f16) return DataType::f16;
  return dtype == ir::DType::f32 ? DataType::f32 : DataType::f64;
}

}  // namespace sinter::runtime::cuda
