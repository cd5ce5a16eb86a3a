"""A run's directory: which files it holds, their formats, and how they are written safely."""
