"""From files and data frames to rows of text, and back. File formats are listed in `formats`."""
