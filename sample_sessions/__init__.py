"""Made-up recordings, installed as `ctxview.samples`."""
