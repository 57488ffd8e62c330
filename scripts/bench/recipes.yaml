# The entrants of `run.sh race`, with budgets for Multi30k. Compare recipes by their validation BLEU.

# `config` overrides eole.yaml, `predict` overrides the settings of `eole predict`, and the shape is `preset`'s.
eole:
  noam:
    preset: tiny
    vocab_size: 8000
    config:
      training: {train_steps: 2400, batch_size: 4096, dropout: [0.15], average_decay: 0.0001}
  cosine:
    preset: tiny
    vocab_size: 8000
    config:
      model: &rotary
        embeddings: {position_encoding_type: Rotary, normalize: true}
        rope_config: {rotary_interleave: false}
      training: &cosine
        train_steps: 1500
        batch_size: 2048
        decay_method: cosine
        learning_rate: 0.007
        warmup_steps: 200
        dropout: [0.05]
        max_grad_norm: 1
  cosine-normal:
    preset: tiny
    vocab_size: 8000
    config:
      model: *rotary
      training: {<<: *cosine, learning_rate: 0.004, dropout: [0.1], param_init_method: normal, param_init: 0.06}

# Each is a list of `--set` overrides of the configuration, whose own budget is dropped.
nmt:
  nmt: [model.preset=tiny, train.max_steps=800, train.batch_tokens=2048]
