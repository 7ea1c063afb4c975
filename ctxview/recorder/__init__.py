"""Makes recordings: a proxy around any command, and a hook for the Python SDK."""
