# The synthetic sample that comes with nmt. It shows that everything works; its score says nothing about quality.
run_dir: runs/sample
data:
  source_lang: en
  target_lang: de
  root: data/sample
  train: {source: train.en, target: train.de}
  valid: {source: valid.en, target: valid.de}
  test: {source: test.en, target: test.de}
train: {max_steps: 300, batch_tokens: 1024}
