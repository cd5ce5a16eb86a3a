"""Searches. Optuna chooses and prunes; here its study is kept in step with the trials' folders."""
