"""Validation, formatting, atomic writes and signal handling."""
