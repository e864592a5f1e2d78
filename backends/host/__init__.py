"""Host arrays, and the rules by which a built function is called."""
