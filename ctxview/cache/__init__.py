"""Prefixes: where two part, which request continues which, and who can share one."""
