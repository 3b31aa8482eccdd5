"""Camera model, metric scale and point cloud."""
