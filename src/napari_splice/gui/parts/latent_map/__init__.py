"""The Latent map part: patches laid out so that like lie together."""
