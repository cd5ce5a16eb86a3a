"""The small languages of flags and files: paths, scalars, one-line lists, and the names of functions."""
