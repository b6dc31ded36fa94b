"""Synthetic skin spectra."""

GENERATORS = ("mixture", "bvcm", "physical")
DEFAULT_GENERATOR = "mixture"
