"""Game meshes with baked textures, and sewing patterns."""
