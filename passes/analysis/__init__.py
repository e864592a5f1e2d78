"""What a module does: loops, accesses, dependences and value ranges."""
