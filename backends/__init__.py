"""What a lowered module becomes."""
