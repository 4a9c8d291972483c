"""Makes the stuck report from the evidence alone."""
