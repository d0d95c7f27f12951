def measure() -> None:
    """Measure."""
