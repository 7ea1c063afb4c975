"""Finds the request that each one continues, and groups the calls into threads."""
