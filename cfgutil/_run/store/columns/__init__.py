"""A run's rows as columns, so that one metric is read without the others.

The rows are the record, and all here is derived from them. A `Builder` packs some lines into a `Stretch`, and
`shelf.py` keeps that in the run's folder. A `Reading` covers the rows with the stretches that fit them,
parses the rest, and gives curves and digests. A `Keeper` packs an attempt's rows as it writes them.

Digests need no NumPy unless the run was restarted.
"""
