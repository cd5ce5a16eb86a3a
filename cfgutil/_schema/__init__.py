"""What a class's annotations mean: a tree of nodes, compiled once, that reads, dumps and describes values."""
