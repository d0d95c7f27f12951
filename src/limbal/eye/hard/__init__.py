"""The hard world: eyes, eyewear and cameras drawn far more widely than any one sensor sees them."""
