# Eole 0.6.4 at the fastest settings that we found. The benchmarks add the shape, the device and the budget.
seed: 1
src_vocab: eole.vocab
src_vocab_size: 1000000 # no cap: the vocabulary file decides
tgt_vocab_size: 1000000
share_vocab: true
data:
  corpus_1: {path_src: train.source, path_tgt: train.target}
training:
  model_path: eole-model
  save_checkpoint_steps: 0 # at the end only
  batch_type: tokens
  normalization: tokens
  optim: adam
  adam_beta2: 0.98
  decay_method: noam
  learning_rate: 0.8
  warmup_steps: 300
  max_grad_norm: 0
  label_smoothing: 0.1
  dropout: [0.1]
  attention_dropout: [0.0]
  param_init_method: xavier_uniform
  self_attn_backend: pytorch
  log_attention_entropy: false
model:
  architecture: transformer
  share_embeddings: true
  share_decoder_embeddings: true
  embeddings: {position_encoding_type: SinusoidalInterleaved}
