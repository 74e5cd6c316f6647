from toys import toy_network

from sigmagraph.evaluation.baselines import baselines
from sigmagraph.graph.paths import Path


def test_copying_and_the_nearest_neighbour_score_as_worked_by_hand():
    training = [{"x": "aaa", "z": "b"}, {"x": "ccc", "z": "d"}, {"x": "aab"}]
    asked = ["aab", "cc", "ca", "dd"], [["b"], ["a", "d"], ["ca"], ["c"]]
    scores = baselines(Path.of("x", "z"), asked, training, toy_network().languages)
    assert scores == {"copying": 1 / 4, "nearest": 2 / 4}
