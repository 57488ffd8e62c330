"""The numbers and choices that define a model."""

from dataclasses import dataclass

from nmt.config.schema import Activation, Norm, Positions


@dataclass(frozen=True)
class Architecture:
    """The defaults are the paper's base model."""

    vocab_size: int
    d_model: int = 512
    heads: int = 8
    ffn: int = 2048
    encoder_layers: int = 6
    decoder_layers: int = 6
    dropout: float = 0.1
    norm: Norm = "post"
    positions: Positions = "sinusoidal"
    activation: Activation = "relu"
    bias: bool = True
    output_bias: bool = False  # a fixed term in each token's logit, which imported models have

    @property
    def d_head(self) -> int:
        return self.d_model // self.heads

    @property
    def block_weights(self) -> int:
        """How many weights the blocks' matrices hold: all but the embeddings, norms and biases."""
        attention, ffn = 4 * self.d_model**2, 2 * self.d_model * self.ffn
        return self.encoder_layers * (attention + ffn) + self.decoder_layers * (2 * attention + ffn)
