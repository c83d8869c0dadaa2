"""Life histories: their stages, their files, and their records in a table."""
