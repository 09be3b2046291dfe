"""The static checker: an abstract interpreter over `ast` that never runs the code it reads."""
