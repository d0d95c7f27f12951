"""Matchers that are not Limbal's: each takes whole images, and runs in a process of its own."""
