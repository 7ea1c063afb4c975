"""Simulates the prompt cache, and finds the first place at which two prompts differ."""
