"""Speed beside the peers. Run everything with ``python -m benchmarks``."""
