"""The schedule, and backward induction by A- and D-reductions over all of his types."""
