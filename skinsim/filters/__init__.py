"""Outlier detectors for skin spectra, behind one scikit-learn interface."""
