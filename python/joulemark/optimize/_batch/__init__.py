"""Finding the best batch size for a training that recurs."""
