"""Metrics, and scoring a model on a folder."""
