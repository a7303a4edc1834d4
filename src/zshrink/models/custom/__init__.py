"""A user's own Stan program as a fit."""
