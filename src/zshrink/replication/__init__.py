"""Planning replications, and fitting them to pairs of studies."""
