"""Turn the rules of a diagram into potentials that can be evaluated on arrays."""
