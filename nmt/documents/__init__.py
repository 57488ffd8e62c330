"""Translating documents: each format turns its text into lines for the one pipeline, and puts the results back."""
