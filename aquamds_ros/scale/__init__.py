"""Measurements in metres, and the filter that turns them into a metric scale."""
