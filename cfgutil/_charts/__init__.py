"""Pictures of a comparison, for the command and for notebooks: a matplotlib figure, and an HTML report."""
