"""A transducer that is counted, and needs no training steps."""
