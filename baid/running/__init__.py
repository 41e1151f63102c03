"""Whole solves: adding types until the answer is sure, past incidents, commitment and complete information."""
