# Spanish to Guarani, 26,032 pairs of the AmericasNLP 2021 shared task (Chiruzzo et al., 2020). Put its files in `root`.
run_dir: runs/americasnlp-es-gn
data:
  source_lang: es
  target_lang: gn
  root: data/americasnlp-es-gn
  train: {source: train.es.gz, target: train.gn.gz}  # validation pairs are held out from it
  test: {source: dev.es.gz, target: dev.gn.gz}
train: {max_time: 30m}
