"""`ctxview record`: a proxy around any command, and a middleware for the Python SDK."""
