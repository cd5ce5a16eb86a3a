"""From `Run.log` to the files and the trackers: capture, the writer thread and the trackers' threads."""
