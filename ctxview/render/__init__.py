"""Presentation shared by the command line and the app. Nothing here computes an answer."""
