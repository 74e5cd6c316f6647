"""A made-up language whose verbs have a hidden class, and whose nouns have other cells."""

from itertools import product
from random import Random

PERSONS = {"1;SG": "n", "2;SG": "t", "1;PL": "mme", "2;PL": "tte"}
CASES = {"N;NOM;SG": "", "N;NOM;PL": "k", "N;GEN;SG": "s", "N;GEN;PL": "ks"}


def stems(count, seed):
    rng = Random(seed)
    made = ("".join(rng.choice(s) for s in ["bdglprv", "aeiou"] * 3) for _ in range(4 * count))
    return list(dict.fromkeys(made))[:count]


def verb(stem, past="si"):
    """Its forms by cell. Which past it has cannot be told from the lemma."""
    cells = product({"PRS": "", "PST": past}.items(), PERSONS.items())
    return {f"V;{tense};{who}": stem + mark + end for (tense, mark), (who, end) in cells}


def noun(stem):
    return {cell: stem + "x" + ending for cell, ending in CASES.items()}


def paradigms(count, seed, pasts=("si",)):
    """Verbs by lemma, which take the pasts in turn."""
    return {stem: verb(stem, pasts[n % len(pasts)]) for n, stem in enumerate(stems(count, seed))}


def rows_of(by_lemma):
    return [
        {"lemma": lemma, "form": form, "features": cell}
        for lemma, forms in by_lemma.items()
        for cell, form in forms.items()
    ]


def unimorph(rows):
    return "".join("\t".join(row.values()) + "\n" for row in rows)


def graph_of(rows, **keys):
    return {"languages": dict.fromkeys(rows[0]), "corpora": {"main": {"rows": rows}}, **keys}
