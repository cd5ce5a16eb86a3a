"""A config on the command line, with absl and without it."""
