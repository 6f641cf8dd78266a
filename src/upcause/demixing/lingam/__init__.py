"""ICA-LiNGAM and DirectLiNGAM: a causal order, then pruned least squares."""
