"""Judge simulated skin reflectance spectra against measured ones."""

__version__ = "0.1.0"
