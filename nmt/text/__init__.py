"""Text before and after the model: lines, corpora, cleaning, the tokenizer and metrics. No torch."""
