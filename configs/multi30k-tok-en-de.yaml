# Multi30k as papers use it, lower-cased and tokenised. Download it with `scripts/get_data.sh multi30k-tok`.
# Papers score it with no further tokenising, as `nmt evaluate --tokenize none` does.
run_dir: runs/multi30k-tok-en-de
data:
  source_lang: en
  target_lang: de
  root: data/multi30k-tok
  train: {source: train.lc.norm.tok.en, target: train.lc.norm.tok.de}
  valid: {source: val.lc.norm.tok.en, target: val.lc.norm.tok.de}
  test: {source: test_2016_flickr.lc.norm.tok.en, target: test_2016_flickr.lc.norm.tok.de}
train:
  max_time: 90m
  noise: 0  # this model never meets untidy text
