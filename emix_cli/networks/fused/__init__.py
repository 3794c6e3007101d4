"""Parts of the networks as compiled kernels for the CPU, with their gradients worked out by hand."""
