"""The study behind ``audit``: gather the evidence, forecast each label from the features, judge, and retrain."""
