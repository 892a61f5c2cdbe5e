"""File formats. Each module is imported only when a file of its format is used."""
