"""What JavaScript modules offer, and take from one another."""
