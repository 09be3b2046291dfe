"""Stands for the package in the cases. Its overlay gives all the names that they use."""
