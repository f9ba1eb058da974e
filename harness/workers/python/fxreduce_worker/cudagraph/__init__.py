"""Following the outputs of CUDA graphs, in programs and in scenarios."""
