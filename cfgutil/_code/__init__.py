"""Which code a run ran: the project's files, and of a sweep's script what the trial's function reaches."""
