"""Fabrics and colours."""
