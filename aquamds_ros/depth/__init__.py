"""Which depth is valid, and what is made from it."""
