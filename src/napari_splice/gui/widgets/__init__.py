"""Controls that several parts use. All of them show users' text as plain text."""
