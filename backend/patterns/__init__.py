"""Sewing patterns."""
