"""The location and scale of one sample."""
