// The headers that a program is likely to include beside Sinter's, as far as they are installed.
#pragma once

#if __has_include(<cuda_runtime.h>) && __has_include(<cudnn.h>) && __has_include(<nccl.h>)
#include <cublasLt.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <cudnn.h>
#include <nccl.h>
#else
#define MISSING_NEIGHBOUR "CUDA, cuDNN or NCCL"
#endif

#if __has_include(<Eigen/Dense>)
#include <Eigen/Dense>
#else
#undef MISSING_NEIGHBOUR
#define MISSING_NEIGHBOUR "Eigen"
#endif
