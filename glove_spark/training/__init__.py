"""Counts in, a model out."""
