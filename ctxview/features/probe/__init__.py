"""`ctxview probe` and `ctxview.probe`: run a program against a stand-in API, and check what it sent."""
