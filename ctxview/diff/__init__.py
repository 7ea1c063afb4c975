"""Explains how two requests differ: every change, its kind, its price and its fix."""
