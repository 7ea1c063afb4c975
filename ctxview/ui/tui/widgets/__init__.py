"""Widgets that the tabs and screens are built from."""
