"""Turns logged HTTP requests and responses into calls."""
