"""Formats for other programs: CSV, JSON Lines, Parquet, Prometheus, SARIF and GitHub annotations."""
