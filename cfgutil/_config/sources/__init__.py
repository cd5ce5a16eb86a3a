"""The first stage: every kind of source becomes a layer."""
