"""The off-angle paper's study: Pix2Pix against elliptical unwrapping, by five-fold cross-validation."""
