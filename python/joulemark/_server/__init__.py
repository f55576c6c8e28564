"""`joulemark server`: the jobs of BatchSizeOptimizer, for a team."""
