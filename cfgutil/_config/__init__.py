"""The public calls about configs. `stages.py` has the way from sources to a config."""
