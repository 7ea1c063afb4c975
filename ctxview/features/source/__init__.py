"""`--source`: finds the line of the user's code or template that produced a part of a request."""
