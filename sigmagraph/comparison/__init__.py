"""The comparative method: aligning related words, and reading sound laws off them."""
