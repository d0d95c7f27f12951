"""From a photograph to the latent of a StyleGAN that shows it."""
