"""See what fills Claude's context window, and where the prompt cache breaks.

Only the names in `__all__` and the documented commands are public.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]
