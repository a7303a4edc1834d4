"""A field's prior, fitted to its z-values."""
