"""Rules describe everything here."""
