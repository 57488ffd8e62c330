# The entrants of `run.sh race` on KFTT, for a budget of 30 minutes on two cores. recipes.yaml explains the keys.

eole:
  cosine:
    preset: tiny
    vocab_size: {source: 8000, target: 4000} # the softmax is most of Eole's step, so English gets few pieces
    sentencepiece: {character_coverage: 0.9995, input_sentence_size: 80000}
    config:
      model:
        hidden_size: 192
        transformer_ff: 512
        encoder: {layers: 3}
        decoder: {layers: 2}
        share_decoder_embeddings: false
        embeddings: {word_vec_size: 192, position_encoding_type: Rotary, normalize: true}
        rope_config: {rotary_interleave: false}
      training:
        train_steps: 13500 # Eole has no time budget: these steps take about 34 minutes
        batch_size: 2048
        bucket_size: 440288 # the whole corpus, as Eole shuffles only within a bucket
        decay_method: cosine
        learning_rate: 0.004
        warmup_steps: 600
        adam_beta1: 0.8
        dropout: [0.0]
        label_smoothing: 0
        param_init_method: normal
        param_init: 0.07
    predict: {ratio: 2.0, alpha: 1.1, block_ngram_repeat: 3}

nmt:
  default: [train.max_time=30m]
