"""Identity-preserving edits by gradient-guided latent traversal."""
