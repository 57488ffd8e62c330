# Short everyday sentences in one tab-separated file. Download them with `scripts/get_data.sh tatoeba`.
run_dir: runs/tatoeba-en-fr
data:
  source_lang: en
  target_lang: fr
  root: data/tatoeba
  train: {file: en-fr.tsv}  # validation pairs are held out from it
train: {max_time: 30m}
