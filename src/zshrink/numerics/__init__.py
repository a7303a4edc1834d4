"""Root finding, interpolation, quadrature rules and normal probabilities."""
