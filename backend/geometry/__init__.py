"""Mesh geometry on arrays, with no knowledge of garments and no PyTorch."""
