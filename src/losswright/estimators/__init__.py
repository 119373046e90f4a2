"""From rows and a recipe to fitted networks: the scikit-learn estimators and the model file.

Import from the modules. Workers need only ``fitting``, and must not pay for scikit-learn's import.
"""
