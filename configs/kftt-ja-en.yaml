# Wikipedia articles on Kyoto, 440,000 pairs of the Kyoto Free Translation Task (Neubig, 2011). Put its files in `root`.
run_dir: runs/kftt-ja-en
data:
  source_lang: ja
  target_lang: en
  root: data/kftt
  train: {source: train.ja.gz, target: train.en.gz}  # validation pairs are held out from it
  test: {source: dev.ja.gz, target: dev.en.gz}
train: {max_time: 30m}
