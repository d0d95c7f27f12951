"""Images, ISO records, manifests and weight files."""
