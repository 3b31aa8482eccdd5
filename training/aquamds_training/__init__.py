"""Networks, teachers, losses, metrics, training and export."""
