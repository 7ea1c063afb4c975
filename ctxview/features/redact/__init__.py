"""`ctxview redact`: copies a recording without its text, so that it can be shared."""
