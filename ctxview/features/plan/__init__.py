"""`ctxview plan`: applies each fix to a recording, replays it, and measures the saving."""
