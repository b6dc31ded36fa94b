"""Speed and memory beside each peer, as ratios within one run: `make bench`."""
