"""Reads and writes Blender data. Nothing here talks to the backend."""
