"""Computes every result for a recording, as plain data. Start reading at analysis.py."""
