"""Notebooks in, paper out. No science."""

# The type under which a cell's output carries what the page needs of it, beside what Jupyter shows.
FOR_PAGE = "application/vnd.skinsim+json"
PAPERS = {"html": "report/index.html", "pdf": "report/paper.pdf", "docx": "report/paper.docx"}
STAGING = ".skinsim-staging-"
