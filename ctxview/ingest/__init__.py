"""Reads files and folders into a recording. Each format is recognised by its content."""
