"""The garment asset, and the stages that make a raw mesh a garment."""
