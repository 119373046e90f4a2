"""What ``compare`` and ``correlate`` make of a fit: scores, statistics, a verdict, and results as plain data."""
