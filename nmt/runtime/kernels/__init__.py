"""The operations where the time goes, each in the form that is fastest on the tensor's device."""

from nmt.runtime.kernels.dot_product_attention import Lookup, attention, attention_weights, cached_attention, lookup
from nmt.runtime.kernels.dropout_masks import dropout
from nmt.runtime.kernels.normalisation import layer_norm
from nmt.runtime.kernels.products import add_product, linear, pack, product

__all__ = [
    "Lookup",
    "add_product",
    "attention",
    "attention_weights",
    "cached_attention",
    "dropout",
    "layer_norm",
    "linear",
    "lookup",
    "pack",
    "product",
]
