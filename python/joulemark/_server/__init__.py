"""`joulemark server`: the studies of BatchSizeOptimizer, for a team."""
