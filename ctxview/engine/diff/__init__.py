"""What `ctxview diff` shows: how two requests differ, what that costs, and the fix."""
