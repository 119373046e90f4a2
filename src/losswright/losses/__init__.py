"""One file a method: pure functions, then a Module. Nothing here imports more than torch."""
