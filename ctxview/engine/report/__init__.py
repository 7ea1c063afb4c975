"""What `ctxview report` shows: the totals, the misses and the compactions of a recording."""
