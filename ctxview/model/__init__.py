"""Calls, requests, blocks and the model table: what every format is read into."""
