"""StyleGAN generators in plain PyTorch, as decoders."""
