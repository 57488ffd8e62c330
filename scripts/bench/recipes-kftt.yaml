# The entrants of `run.sh race` on KFTT, with 30 minutes each on one core. recipes.yaml explains the keys.

eole:
  cosine:
    preset: tiny
    vocab_size: 12000
    config:
      model:
        embeddings: {position_encoding_type: Rotary, normalize: true}
        rope_config: {rotary_interleave: false}
      training:
        train_steps: 6400 # Eole has no time budget: these steps take about 34 minutes of one core
        batch_size: 2048
        decay_method: cosine
        learning_rate: 0.004
        warmup_steps: 300
        dropout: [0.0]
        max_grad_norm: 1
        param_init_method: normal
        param_init: 0.05

nmt:
  default: [train.max_time=30m]
