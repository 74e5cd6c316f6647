about: for weights that have learned already
when: = data.new_languages < data.languages

schedule:
  # A cycle through gaps stays behind its guard, which is the stage on pairs alone.
  shift_at: = default if 'gaps' in routes else 0.25
  shift_over: 0.1
  keep: null

train:
  steps: = default if data.new_languages else default // 4
  optimizer: = default if data.parses else 'adamw'
