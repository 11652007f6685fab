"""What training gained, and what it cost."""
