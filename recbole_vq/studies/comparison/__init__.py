"""Several models under one protocol: the plan, its runs, and the report."""
