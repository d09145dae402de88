# What can be proven of the CUDA kernels without a GPU.
