"""What Python modules offer, and take from one another."""
