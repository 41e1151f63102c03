"""Optimisers for sets of options that are too large to list, and for a mixed strategy."""
