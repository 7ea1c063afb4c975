"""The fixes that a plan tries. Each rewrites the requests of a recording."""
