"""Analyses a very long log in parts, with little memory, on this machine or on a Dask cluster."""
