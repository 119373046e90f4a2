"""The experiments of the Loss Adapted Plasticity paper."""
