"""Exact posteriors and forecasts under a given prior, on arrays."""
