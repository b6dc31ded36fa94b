"""Data in and out: ISSA, BioSkin and users' tables."""
