"""Running work in parallel, with progress."""
