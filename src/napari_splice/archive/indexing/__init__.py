"""Adding slides to an archive, embedding them again, and finding moved ones."""
