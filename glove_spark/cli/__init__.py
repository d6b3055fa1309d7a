"""Flags, progress bars and messages."""
