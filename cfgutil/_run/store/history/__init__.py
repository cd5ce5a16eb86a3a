"""Which of a run's points count. A restart abandons what the earlier attempts logged after its checkpoint.

Nothing tells a run which checkpoint was restored, so that is worked out from the rows. `restart.py` finds the
place at which an attempt takes up the earlier ones, and `verdict.py` applies that to each attempt in turn.
Where the rows leave it in doubt, points are kept.
"""
