"""Variable elimination over a whole game: what bears on a decision, and what can be summed away."""
