"""The pilot run that finds the rare events which carry an expectation."""
