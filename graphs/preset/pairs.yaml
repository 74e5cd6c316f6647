about: for edges that learn from pairs
when: = data.ordinary

let:
  # Steps for each root of an edge's pairs, and of a language's texts up to `most_texts`.
  pair_pace: 30
  text_pace: 25
  most_texts: 40000
  # Edges share their encoders and decoders, so many edges need no more steps than a ring of them.
  ring: = 1 if sharing == 'edge' else min(1, 2 * data.languages / len(data.pairs))
  texts: = capped(data.texts, most_texts)
  # One model for all the edges learns both directions from each text.
  text_roots: = sqrt(sum(texts) / 2) if sharing == 'all' else roots(texts)
  on_pairs: = hundreds(min(40000, pair_pace * ring * roots(data.pairs)))
  on_texts: >-
    = hundreds(min(40000, text_pace * text_roots * clip(2 * data.spare, 0.25, 1)))
    if has_cycles(routes) else 0
  # At most 500 rows are held out, which matter less the more there are.
  on_held_out: >-
    = 100 * round(on_pairs / 500 * min(1, 5000 / max(1, max(data.pairs))) + 0.49)
    if train.hold_out and not data.validates else 0
  planned: = on_pairs + on_texts + on_held_out
  cycles: >-
    = data.spare > 0.1 or data.pretrained and not data.adapted
    or estimator.kind != 'back_translation' or schedule.kind != 'supervised_first'
  reads_together: = data.languages > 2 and data.one_model and sharing != 'edge' and not freeze

routes:
  auto: {weight: = int(cycles)}
  supervised: {weight: = int(not cycles)}
  multi_source: {weight: = int(reads_together and data.wide_rows)}

schedule: {shift_at: 0, shift_over: 0, keep: 0.25}

train:
  steps: = planned
  # A schedule that has an opening of its own needs no stage before it.
  pairs_first: >-
    = round(on_pairs / planned, 3)
    if on_texts and schedule.kind == 'supervised_first' and not schedule.shift_at else 0
  refit: = round(on_held_out / planned, 3)
  validate_every: 0.0625
  plateau: 3
  # The last weights are the best only if the rate has decayed.
  keep: = 'best' if train.patience or train.decay == 'none' else 'last'
  lookahead: = int(data.forks and model.width < 128 and estimator.kind == 'back_translation')
  lookup: = data.rows > 0
  rerank: = data.rows > 0 and not data.pretrained
