# The entrants of `run.sh race`, with budgets that take Multi30k to about 33 BLEU. Compare them by validation BLEU.

# `config` overrides eole.yaml, `predict` overrides the settings of `eole predict`, and the shape is `preset`'s.
# Eole learns far sooner from normal initial weights than from Xavier's, so every recipe has them.
eole:
  noam:
    preset: tiny
    vocab_size: 8000
    config:
      model: &rotary
        embeddings: {position_encoding_type: Rotary, normalize: true}
        rope_config: {rotary_interleave: false}
      training: &noam
        train_steps: 700
        batch_size: 2048
        learning_rate: 0.6
        warmup_steps: 150
        dropout: [0.0]
        max_grad_norm: 1
        param_init_method: normal
        param_init: 0.05
  cosine:
    preset: tiny
    vocab_size: 8000
    config:
      model: *rotary
      training: &cosine {<<: *noam, decay_method: cosine, learning_rate: 0.004}
  shallow:
    preset: tiny
    vocab_size: 5000
    config:
      model: {<<: *rotary, encoder: {layers: 3}, decoder: {layers: 1}}
      training: {<<: *cosine, train_steps: 900, learning_rate: 0.006}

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
