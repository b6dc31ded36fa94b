"""Notebooks in, paper out. No science."""

# The type under which a cell's output carries what the page needs of it, beside what Jupyter shows.
FOR_PAGE = "application/vnd.skinsim+json"
