"""Importance proposals over uniform numbers, and how they are fitted. These know nothing of potentials."""
