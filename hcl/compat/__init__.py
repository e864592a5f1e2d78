"""All that exists only for programs written for HeteroCL."""
