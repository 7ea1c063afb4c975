"""What `ctxview context` shows: the regions of a request, and who can share each breakpoint."""
