"""What every other folder shares: errors, array types, Camera, Pose, Result and atomic files."""
