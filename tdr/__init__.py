"""TDR works a queue of coding tasks unattended and lands only what it has proved."""
