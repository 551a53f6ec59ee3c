"""Extraction of open surfaces from distance fields, and isotropic remeshing."""
