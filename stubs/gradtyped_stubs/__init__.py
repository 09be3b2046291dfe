"""Shape signatures that the checker reads. They are data: nothing imports them."""
