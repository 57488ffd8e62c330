# Image captions, 29,000 pairs. Download them with `scripts/get_data.sh multi30k`.
run_dir: runs/multi30k-en-de
data:
  source_lang: en
  target_lang: de
  root: data/multi30k
  train: {source: train.en.gz, target: train.de.gz}
  valid: {source: val.en.gz, target: val.de.gz}
  test: {source: test_2016_flickr.en.gz, target: test_2016_flickr.de.gz}
train: {max_time: 10m}
