"""Answers from a sample."""
