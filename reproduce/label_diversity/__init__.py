"""The experiments of "Deep Ordinal Regression with Label Diversity", on public data."""
