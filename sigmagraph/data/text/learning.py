"""Learning languages from their training text: normal forms, tokenizers and vocabularies."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice

from sigmagraph.data.text.bundles import Tags
from sigmagraph.data.text.grammar import literals
from sigmagraph.data.text.language import Language, LanguageOptions
from sigmagraph.data.text.normalisation import NormalForm, look_alikes
from sigmagraph.data.text.scripts import are_single_words
from sigmagraph.data.text.spelling import is_spaced
from sigmagraph.data.text.tokenizers import Words
from sigmagraph.data.text.trees import HEIGHTS, Brackets, leaf
from sigmagraph.data.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_ASKED = {"nfc": NormalForm(), "nfd": NormalForm(base="NFD"), "none": NormalForm(base=None)}


def learn_languages(
    options: Mapping[str, LanguageOptions],
    texts: Callable[[str], Iterable[str]],
    earlier: Mapping[str, Language] = {},
) -> dict[str, Language]:
    """Fit tokenizers and vocabularies. `texts` gives a language's training text, at each call.

    An `earlier` language keeps its tokenizer and its ids, and new tokens are numbered after those.
    """
    groups: dict[str, dict[str, LanguageOptions]] = {}
    learned: dict[str, Language] = {}
    for name, settings in options.items():
        if not settings.latent:
            groups.setdefault(settings.vocabulary or name, {})[name] = settings
    for group in groups.values():
        learned |= _learn_together(group, texts, {n: earlier[n] for n in group if n in earlier})
    written = {**earlier, **learned}
    return {name: learned.get(name) or _latent(options[name], written) for name in options}


def _latent(options: LanguageOptions, written: Mapping[str, Language]) -> Language:
    assert options.latent
    longest = options.latent.max_length or options.max_length
    if not options.latent.trees:
        symbols = map(str, range(options.latent.symbols or 0))
        return Language(options, Words(), Vocabulary(symbols), longest)
    over = written[options.latent.trees]
    tokens = Vocabulary([*HEIGHTS, *map(leaf, over.vocabulary.tokens)])
    return Language(options, Brackets(lowercase=over.options.lowercase), tokens, longest, over.form)


def _learn_together(
    group: Mapping[str, LanguageOptions],
    texts: Callable[[str], Iterable[str]],
    earlier: Mapping[str, Language],
) -> dict[str, Language]:
    """Languages with one vocabulary. Those that ask for the same tokenizer train it jointly."""

    forms = {n: _form(n, group[n], partial(texts, n), earlier.get(n)) for n in group}

    def folded(name: str) -> Iterator[str]:
        return map(forms[name], map(group[name].fold, filter(None, texts(name))))

    default = next((options.tokenizer for options in group.values() if options.tokenizer), Words())
    asked = {n: Tags() if group[n].bundle else group[n].tokenizer or default for n in group}
    # One that learned nothing from the earlier text may learn from this.
    kept = {asked[n]: e.tokenizer for n, e in earlier.items() if e.tokenizer != asked[n]}
    fitted = {
        tokenizer: kept.get(tokenizer)
        or tokenizer.fit(chain.from_iterable(folded(n) for n in group if asked[n] == tokenizer))
        for tokenizer in dict.fromkeys(asked.values())
    }
    inventory = [token for tokenizer in fitted.values() for token in tokenizer.inventory()]
    counts = Counter(dict.fromkeys(inventory, 0))
    longest = {name: earlier[name].longest if name in earlier else 0 for name in group}
    kept_unseen = {n: [*group[n].tokens, *literals(group[n].grammar or {})] for n in group}
    native = {name: {*inventory, *kept_unseen[name]} for name in group}
    for name, language in earlier.items():
        native[name] |= set(language.vocabulary.tokens).difference(language.foreign)
    for name, options in group.items():
        for tokens in map(fitted[asked[name]].split, folded(name)):
            if len(tokens) <= options.max_length:
                counts.update(tokens)
                native[name].update(tokens)
                longest[name] = max(longest[name], len(tokens))
    rarest = max(options.min_count for options in group.values())
    most = min(
        (options.max_vocabulary for options in group.values() if options.max_vocabulary),
        default=None,
    )
    common = sorted((t for t in counts if counts[t] >= rarest), key=lambda t: (-counts[t], t))
    old = next((language.vocabulary.tokens for language in earlier.values()), [])
    seen = list(dict.fromkeys(old + common))[: most and max(most, len(old))]
    vocabulary = Vocabulary(dict.fromkeys(chain(seen, *kept_unseen.values())))
    return {
        name: Language(
            options,
            fitted[asked[name]],
            vocabulary,
            longest[name]
            or (options.max_length if options.grammar else 0),  # a grammar needs no text
            forms[name],
            [token for token in vocabulary.tokens if token not in native[name]],
            are_single_words(texts(name)) and (name not in earlier or earlier[name].single_words),
        )
        for name, options in group.items()
    }


def _form(
    name: str,
    options: LanguageOptions,
    texts: Callable[[], Iterable[str]],
    earlier: Language | None,
) -> NormalForm:
    """The normal form of a language, with a warning where its text would change unasked."""
    if options.lowercase is True and any("ı" in text and "I" in text for text in texts()):
        log.warning(
            f"{name} has a dotless ı, but `lowercase: true` turns I into i. For Turkish or "
            f"Azerbaijani, set languages.{name}.lowercase=turkish"
        )
    if options.normalize != "auto":
        return _ASKED[options.normalize]
    if earlier and not all(map(str.isascii, earlier.vocabulary.tokens)):
        form = earlier.form
    else:
        form = NormalForm.of(lambda: map(options.fold, texts()))
    form = form.model_copy(update={"look_alikes": {}})
    changed = (text for text in map(options.fold, texts()) if form(text) != text)
    if example := next(changed, None):
        log.warning(
            f"{name} spells some letters in two ways that Unicode holds equal. All are written in "
            f"the usual way, so {example!a:.60} becomes {form(example)!a:.60}. To keep both, set "
            f"languages.{name}.normalize=none"
        )
    signs = _signs_of_words(map(options.fold, texts()))
    if earlier:  # which goes on writing the signs that it has learned
        known = set("".join(set(earlier.vocabulary.tokens).difference(earlier.foreign)))
        signs.update(dict.fromkeys(known.intersection(signs), signs.total()))
    alike = look_alikes(signs) | (earlier.form.look_alikes if earlier else {})
    if alike:
        pairs = ", ".join(f"{a} (U+{ord(a):04X}) as {b} (U+{ord(b):04X})" for a, b in alike.items())
        log.info(
            f"{name} has signs that look alike, and reads {pairs}. To keep both, set "
            f"languages.{name}.normalize=nfc"
        )
    return form.model_copy(update={"look_alikes": alike})


def _signs_of_words(texts: Iterable[str]) -> Counter[str]:
    """The characters of words or phones. In sentences, a look-alike is the writer's choice."""
    some = list(islice(texts := filter(None, texts), 2000))
    words = is_spaced(some) or 2 * sum(" " in text for text in some) < len(some)
    return Counter(chain.from_iterable(chain(some, texts)) if words else ())
