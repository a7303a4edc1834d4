"""The abstract `Fit`: summaries, ArviZ groups, sampling and storage."""
