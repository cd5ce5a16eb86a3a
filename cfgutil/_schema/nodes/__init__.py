"""One node for each kind of annotation. A node describes its type, converts a leaf, and dumps a value."""
