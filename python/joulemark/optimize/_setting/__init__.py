"""Finding and holding the best power limit or clock."""
