# The entrants of `run.sh race`, with budgets that take Multi30k to about 33 BLEU. Compare them by validation BLEU.

# `config` overrides eole.yaml, `predict` overrides the settings of `eole predict`, and the shape is `preset`'s.
# `vocab_size` is one joint vocabulary's, or each side's. `sentencepiece` holds more options for learning them.
# Eole learns far sooner from normal initial weights than from Xavier's, so every recipe has them.
eole:
  cosine:
    preset: tiny
    vocab_size: 8000
    config:
      model: &rotary
        embeddings: {position_encoding_type: Rotary, normalize: true}
        rope_config: {rotary_interleave: false}
      training: &cosine
        train_steps: 700
        batch_size: 2048
        decay_method: cosine
        learning_rate: 0.004
        warmup_steps: 150
        dropout: [0.0]
        max_grad_norm: 1
        param_init_method: normal
        param_init: 0.05
    # Without `ratio`, Eole stops when its best hypothesis ends, and its translations are far too short.
    predict: &search {ratio: 1.5, alpha: 1.4, block_ngram_repeat: 3}
  shallow: &shallow
    preset: tiny
    vocab_size: {source: 4000, target: 4000}
    config:
      model: &two-layers {<<: *rotary, encoder: {layers: 2}, decoder: {layers: 2}}
      training: &fast {<<: *cosine, train_steps: 650, learning_rate: 0.008, adam_beta1: 0.8, label_smoothing: 0}
    predict: *search
  shallow-longer:
    <<: *shallow
    config:
      model: *two-layers
      training: {<<: *fast, train_steps: 800}

# Each is a list of `--set` overrides of the configuration, whose own budget is dropped.
nmt:
  tiny: [train.max_epochs=1.5, train.weight_decay=0.1]
  shallow-muon:
    - model.encoder_layers=3
    - model.decoder_layers=1
    - train.max_epochs=1.7
    - train.batch_tokens=2048
    - train.lr=0.018
    - train.weight_decay=0.1
    - train.valid_every=1000
    - decode.length_penalty=2
  shallow-muon-longer:
    - model.encoder_layers=3
    - model.decoder_layers=1
    - train.max_epochs=2.1
    - train.batch_tokens=2048
    - train.lr=0.018
    - train.weight_decay=0.1
    - train.valid_every=1000
    - decode.length_penalty=2
