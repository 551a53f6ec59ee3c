"""Hems, stitching, collars, fastenings and pockets, as geometry that follows the cloth."""
