"""Statistical models. They know nothing of files, plots or the command line."""
