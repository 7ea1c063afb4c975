"""Faster ways to read large transcripts. Each gives the same calls as the ordinary reader."""
