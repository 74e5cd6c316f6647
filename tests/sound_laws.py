"""A made-up family: an ancestor, and four daughters that each have five known sound laws."""

from random import Random

CONSONANTS, VOWELS = "ptkbdgmnslrh", "aeiou"
CONTEXTS = {  # of the sounds before and after
    "": lambda before, after: True,
    "at the start": lambda before, after: before == "#",
    "at the end": lambda before, after: after == "#",
    "between vowels": lambda before, after: before in VOWELS and after in VOWELS,
    "before i": lambda before, after: after == "i",
    "before e or i": lambda before, after: after in "ei",
    "before u": lambda before, after: after == "u",
    "after a": lambda before, after: before == "a",
    "after m or n": lambda before, after: before in "mn",
}
LAWS = {
    "Alto": ["p f", "h -", "k tʃ before e or i", "t d between vowels", "e ə at the end"],
    "Bajo": ["r l", "o u", "g ŋ", "s ʃ before i", "n - at the end"],
    "Cabo": ["b v", "d z", "t ts before u", "k x after a", "l j at the start"],
    "Duna": ["k ʔ", "t k", "s h", "a ã after m or n", "b w between vowels"],
}


def laws_of(language):
    """Each as a sound, its outcome and its context."""
    parts = (law.split(" ", 2) for law in LAWS[language])
    return [(sound, outcome.strip("-"), "".join(context)) for sound, outcome, *context in parts]


def reflex(word, language):
    sounds = []
    for before, sound, after in zip("#" + word, word, word[1:] + "#", strict=False):
        laws = (
            o for s, o, where in laws_of(language) if s == sound and CONTEXTS[where](before, after)
        )
        sounds.append(next(laws, sound))
    return " ".join(filter(None, sounds))


def family(count, seed, mess=0.0, skew=0):
    """Rows of cognates. A share of the daughters' cells is `mess` in each of three ways.

    With a `skew`, some sounds are commoner than others, as in any real language.
    """
    rng, rows = Random(seed), []

    def sound(sounds):
        weights = [rank**-skew for rank in range(1, len(sounds) + 1)]
        return rng.choices(sounds, weights)[0] if skew else rng.choice(sounds)

    def word():
        syllables = (
            sound(CONSONANTS) + sound(VOWELS)
            for _ in range(rng.randint(2, 3) + 2 * skew * (rng.random() < 0.7))
        )
        return "".join(syllables) + rng.choice("nskt") * (rng.random() < 0.3)

    for _ in range(count):
        row = {"Proto": " ".join(old := word())}
        for name in LAWS:
            place, draw = rng.randrange(len(old)), rng.random()
            slip = rng.choice(VOWELS if old[place] in VOWELS else CONSONANTS)
            odd = [word(), old[:place] + slip + old[place + 1 :], ""]  # a loan, a slip and a gap
            row[name] = reflex(odd[int(draw / mess)] if draw < 3 * mess else old, name)
        rows.append(row)
    return rows


def syllabic(word):
    """A sign for each consonant with its vowel. A last consonant is not written."""
    return tuple((a + b).upper() for a, b in zip(word[::2], word[1::2], strict=False))


def by_concept(count, seed):
    """Rows and their sets. Cabo and Duna often share another word, and Alto may have its own."""
    rng, roots, rows, sets = Random(seed), family(3 * count, seed), [], []
    for number in range(count):
        second, third = int(rng.random() < 0.5), 2 * (rng.random() < 0.2)
        sets.append({"Proto": 0, "Alto": third, "Bajo": 0, "Cabo": second, "Duna": second})
        words = {name: roots[3 * number + root][name] for name, root in sets[-1].items()}
        rows.append({"Concept": f"meaning {number}", **words})
    return rows, sets
