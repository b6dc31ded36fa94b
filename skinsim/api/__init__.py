"""The commands' jobs, as Python calls. Fits are kept in the user's cache."""
