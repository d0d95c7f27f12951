"""Running work on many cores, a GPU or a cluster, with progress and resuming."""
