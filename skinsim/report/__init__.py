"""The paper: what its notebooks compute and show, and the runner that executes and renders them."""
