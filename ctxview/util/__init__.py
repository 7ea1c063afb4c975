"""Helpers that know nothing about Claude: errors, files, JSON, YAML, text diffs and formatting."""
