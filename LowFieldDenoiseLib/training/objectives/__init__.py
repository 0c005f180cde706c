"""What a network is asked to minimise."""
