"""What users store: versioned archives and pickles, written atomically and read without trust."""
