"""Shrinking reported results with a prior."""
