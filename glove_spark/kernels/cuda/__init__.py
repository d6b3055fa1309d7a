"""The training kernel for NVIDIA GPUs. It needs the extra ``cuda``."""
