"""What the notebooks share: the study, its trials and results, and how they reach the page."""
