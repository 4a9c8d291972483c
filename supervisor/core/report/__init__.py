"""The stuck report, made from the evidence alone."""
