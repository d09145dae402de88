// How tests watch and disturb the simulator's entry points. Programs find these with dlsym.
#pragma once

extern "C" {

/// How often an entry point, named by its symbol, has been called. "cuDNN tensor-core plan", "cuDNN
/// nondeterministic plan", "cuDNN fused plan" and "cuBLASLt slow algorithm" count the calls that used one.
long sinter_sim_count(const char* name);

/// Makes the next `calls` of an entry point give an `answer`, a CUresult, which is no fault.
void sinter_sim_refuse(const char* name, int calls, int answer);
}
