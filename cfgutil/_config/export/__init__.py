"""From a config back to data: saved files, diffs, fingerprints, flags and JSON Schema."""
