"""What a training job spends, over all of its ranks."""
