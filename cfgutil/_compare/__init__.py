"""Comparing saved runs. The table, the plot and the data frame all take this way.

`entries.py` finds the runs, `catalog.py` says what a name means, `filters.py` selects, and `groups.py` puts
seeds together. `comparison.py` runs those steps. From its result `columns.py` makes plain values, and
`traces.py` curves.
"""
