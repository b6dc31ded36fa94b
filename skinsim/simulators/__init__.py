"""How good a simulator is, and what its author can change. Everything here works on arrays and tables."""

DEFAULT_DRAWS = 4000
TONE_MIXES = ("enough", "reference", "equal")  # the first is the default
