"""Synthetic skin spectra."""

GENERATORS = ("mixture", "bvcm")
DEFAULT_GENERATOR = "mixture"
