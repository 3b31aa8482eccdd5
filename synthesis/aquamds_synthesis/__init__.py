"""Water, marine snow and simulated dives."""
