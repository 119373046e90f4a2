"""The study behind ``audit``: gather the evidence, predict each label from the features, judge, and retrain."""
