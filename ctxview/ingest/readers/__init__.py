"""One reader for each file format, apart from those that Claude Code writes."""
