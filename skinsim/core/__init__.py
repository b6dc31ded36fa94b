"""The grid, the indices, people, colour, errors and atomic writes. Reflectance is in percent throughout."""
