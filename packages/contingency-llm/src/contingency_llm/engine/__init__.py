"""What runs a paradigm on subjects: the trial loop, threads, retries and budgets."""
