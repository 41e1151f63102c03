"""Questions that are put to a solved game: choices, forecasts, plays, diagnostics and notes."""
