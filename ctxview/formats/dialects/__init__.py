"""Requests to Claude in other APIs' formats, translated so that each block keeps its own path."""
