"""Where a slide's tissue lies: as detected in an overview, and as the user corrected it."""
