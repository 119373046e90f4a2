"""A trained model: its predictions, its file, and that file's migrations."""
