"""From a graph file and its rows to a plan: defaults, routes, estimators and stages."""
