"""Images: their schema, and the fitting of their steps."""
