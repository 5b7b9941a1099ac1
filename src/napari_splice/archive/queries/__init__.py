"""Searching an archive: a `Query`, the patches of its slide, and the `SearchResult`."""
