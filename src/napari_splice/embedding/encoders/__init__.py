"""Networks that turn tiles into features: naming, fetching, loading and running them."""
