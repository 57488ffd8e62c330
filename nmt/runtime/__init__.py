"""The hardware: device, precision, threads, kernels and ranks."""
