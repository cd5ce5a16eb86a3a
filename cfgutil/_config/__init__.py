"""The public calls about configs. `load.py` has the one road from sources to a config."""
