"""Plumbing that knows nothing of configs or runs."""
