"""The choice among listed options: exactly, by Monte Carlo, or by augmented probability simulation."""
