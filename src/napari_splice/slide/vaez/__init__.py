"""The `.vaez` format: a slide compressed by the VAE, as a zipped Zarr 3 group."""
