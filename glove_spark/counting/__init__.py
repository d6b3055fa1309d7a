"""Tokens in, a vocabulary and co-occurrence counts out."""
