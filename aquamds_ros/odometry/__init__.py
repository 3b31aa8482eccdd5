"""Visual odometry: feature tracks, keyframes and bundle adjustment."""
