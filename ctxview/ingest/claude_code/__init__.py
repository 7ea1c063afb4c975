"""Readers for what Claude Code writes. Its formats change often, so unknown rows and fields are ignored."""
