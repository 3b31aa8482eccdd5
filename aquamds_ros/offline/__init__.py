"""Pictures, video and bags, in and out."""
