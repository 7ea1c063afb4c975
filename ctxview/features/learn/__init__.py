"""`ctxview learn`: the course and the sandbox, which use the same engine as the other commands."""
