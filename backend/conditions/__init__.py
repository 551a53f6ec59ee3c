"""Encoding of prompts, sketches and photos for the denoiser."""
