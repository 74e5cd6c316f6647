"""What an edge is, each kind of edge, and the network that holds a graph's edges."""
