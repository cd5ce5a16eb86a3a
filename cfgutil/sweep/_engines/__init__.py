"""Where trials run: in processes of their own, on an executor, or on SLURM. Each pulls from a queue."""
