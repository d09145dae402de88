// The kernel workloads. `scale` multiplies the batch; tests on the simulated GPU use a fraction of it.
#pragma once

#include "workloads.hpp"

namespace bench {

// Unless a workload says otherwise, it computes its outputs and every gradient.
Prepared bias_gelu(double scale);
Prepared softmax_xent(double scale);
Prepared layernorm_residual(double scale);
Prepared masked_softmax(double scale);
Prepared lstm_gates(double scale);
Prepared adam(double scale);
Prepared sigmoid_chain(double scale);
Prepared broadcast_reduce(double scale);  ///< Forward only.

}  // namespace bench
