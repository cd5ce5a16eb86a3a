"""The public calls about configs. `road.py` has the one road from sources to a config."""
