"""The model's contract, the restoration of a frame, and the back ends that run the model."""
