"""Cloth simulation."""
