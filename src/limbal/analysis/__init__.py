"""What an image shows: boundaries, quality and the scene behind it."""
