"""Random numbers, the memory budget and the sharing of work among cores."""
