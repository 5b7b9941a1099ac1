"""The Reconstruction part."""
