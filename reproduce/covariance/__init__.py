"""The experiments of Yoo et al., "Conditional Temporal Neural Processes with Covariance Loss", 2021."""
