"""The largest networks that are trained or loaded."""

# A prior more than eight times as wide might not add up exactly in the coder.
LARGEST = {"width": 8, "latent_size": 4096, "depth": 50}
