"""Baselines: the truncated SVD of counts, and latent semantic analysis."""
