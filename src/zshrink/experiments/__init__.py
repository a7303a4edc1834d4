"""Decisions across a program of experiments: totals, priors on the effect, and planning."""
