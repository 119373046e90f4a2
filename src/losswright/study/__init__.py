"""A comparison of losses: its splits, its run, its statistics and its verdict."""
