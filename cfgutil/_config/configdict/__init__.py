"""To and from the ConfigDicts of ml_collections."""
