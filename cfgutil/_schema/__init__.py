"""What a class means: its fields and their types, compiled once. Nothing else reads annotations."""
