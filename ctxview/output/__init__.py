"""Presents results as text, JSON or export formats. The analysis itself is done in the lower layers."""
