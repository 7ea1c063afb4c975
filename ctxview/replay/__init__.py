"""A whole recording through the cache: what each call read and wrote, its misses, and the bill."""
