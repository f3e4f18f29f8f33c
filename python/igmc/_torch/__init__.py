"""Adapters for PyTorch. Nothing else in the package imports it."""
