"""Rebuild the learned weights in upcause/calibration/weights."""
