"""Reading of a garment's outline and fabric from a photo."""
