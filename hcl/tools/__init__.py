"""Tools that run or inspect a schedule."""
