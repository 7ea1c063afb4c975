"""`ctxview check`: finds what breaks the cache in a recording or in a single request."""
