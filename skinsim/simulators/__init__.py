"""How good a simulator is, and what its author can change. Everything here works on arrays and tables."""
