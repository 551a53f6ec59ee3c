"""Panels, properties and preferences."""
