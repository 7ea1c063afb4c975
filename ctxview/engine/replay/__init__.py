"""Sends a recording through the simulated cache, and finds and prices each miss."""
