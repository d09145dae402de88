# The cache and the runtime under stress, in real processes.
