about: in which a lemma and its tags give a form
when: = data.inflection and (data.ordinary or data.counted)

let:
  # Further lemmas teach more than further forms of the same ones.
  enough: = 400 + 12 * min(data.words, 80)
  on_pairs: = hundreds(clip(40 * sqrt(max(data.pairs)), 300, enough) * max(1, data.words / 1000))
  work: = 6000 if 60 < data.words <= 1500 else 27000

routes: "= {data.inflection: {}}"
