"""The five papers' experiments, one script a method: ``python -m reproduce.NAME --data FOLDER``."""
