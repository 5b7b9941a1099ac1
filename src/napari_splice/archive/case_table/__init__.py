"""Reading a lab's case table, and matching its rows to slides."""
