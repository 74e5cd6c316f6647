"""The transformer decoder's step as one call of a C function, forward and backward."""
