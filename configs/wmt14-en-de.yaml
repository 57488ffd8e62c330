# The corpus and the base shape of "Attention Is All You Need": about 4.5 million pairs, for a GPU.
# Download them with `scripts/get_data.sh wmt14`.
run_dir: runs/wmt14-en-de
data:
  source_lang: en
  target_lang: de
  root: data/wmt14
  train:
    - {source: training/europarl-v7.de-en.en, target: training/europarl-v7.de-en.de}
    - {source: commoncrawl.de-en.en, target: commoncrawl.de-en.de}
    - {source: training/news-commentary-v9.de-en.en, target: training/news-commentary-v9.de-en.de}
  valid: {source: newstest2013.en, target: newstest2013.de}
  test: {source: newstest2014.en, target: newstest2014.de}
tokenizer: {vocab_size: 32000}
model: {preset: base}
train: {max_steps: 100000, batch_tokens: 25000}
