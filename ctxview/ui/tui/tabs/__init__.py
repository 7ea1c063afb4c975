"""The tabs of the recording screen."""
