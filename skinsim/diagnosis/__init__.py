"""Why candidates fail, and what a simulator's author can change."""
