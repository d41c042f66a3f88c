"""Answers from a mixture."""
