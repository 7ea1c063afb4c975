"""Divides the bill among the pieces of content that the requests contain."""
