"""Adapters that bring other networks into our conventions; see `Estimate`."""
