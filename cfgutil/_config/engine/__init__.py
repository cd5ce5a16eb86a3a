"""The stages from sources to a config: normalise, merge, resolve and build. None imports an earlier one."""
