"""Reading and writing files: data sets, versioned archives, atomic output."""
