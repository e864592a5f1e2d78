"""`hcl.estimate` beside real synthesis reports."""
