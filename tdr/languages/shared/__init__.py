"""What several languages use to implement their parts."""
