"""The tabs of the dock. Each shows its models, and is given them by `gui.dock`."""
