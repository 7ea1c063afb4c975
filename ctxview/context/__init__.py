"""Which bytes belong to which region, and how the regions fill the window."""
