"""The prefix lint: what a recording or a single request does wrong, as findings."""
