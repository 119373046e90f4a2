"""The scikit-learn estimators: thin classes over the one ``fit``."""
