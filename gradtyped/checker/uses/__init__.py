"""What gets checked, and with which values."""
