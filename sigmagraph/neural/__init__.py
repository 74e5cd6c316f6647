"""The neural parts: symbols, bottlenecks, transducers, edges and estimators."""
