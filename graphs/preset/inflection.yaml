about: in which a lemma and its tags give a form
when: = data.ordinary and data.inflection

let:
  # Further lemmas teach more than further forms of the same ones.
  on_pairs: = hundreds(clip(40 * sqrt(max(data.pairs)), 300, 1400) * max(1, data.words / 1000))
  work: = 10 * on_pairs

routes: "= {data.inflection: {}}"
