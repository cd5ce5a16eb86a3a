"""The stages after the layers: merge, resolve and build. None of them imports an earlier one."""
