"""One module a format: recognise it by content, and yield its calls."""
