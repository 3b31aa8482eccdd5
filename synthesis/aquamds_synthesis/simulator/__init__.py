"""Procedural seabeds, ray-cast with exact depth and normals."""
