"""The differentiable model of the eye."""
