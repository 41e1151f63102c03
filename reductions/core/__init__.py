"""Named arrays, potentials, and the one routine that sums or draws the nodes of a problem."""
