"""Tables: their schema, the choice of their columns, and the fitting of their steps."""
