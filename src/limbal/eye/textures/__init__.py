"""Procedural textures for simulated eyes."""
