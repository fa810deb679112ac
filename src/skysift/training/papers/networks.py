"""The neural networks that Yang et al. propose and compare with."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Network:
    """A network's layers and how it is trained. The defaults are the paper's DNN."""

    band_width: int = 0
    """If not 0, each band first has a layer of its own, of this many neurons: the multi-channel DNN."""
    channels: int = 1
    """How many equal parts of the spectrum the convolutions take as channels."""
    convolutions: tuple[tuple[int, int], ...] = ()
    """The filters of each, and the size of the average pooling after it."""
    dropout: float = 0.0
    hidden: tuple[int, ...] = (128, 128, 128)
    output: Literal["softmax", "sigmoid"] = "softmax"
    loss: Literal["mse", "cross-entropy"] = "mse"
    epochs: int = 300
    batch: int = 32
    learning_rate: float = 0.001
    cosine_decay: bool = False


DNN = Network()
MC_DNN = Network(band_width=128)
MC_DNN_WITH_DECAY = Network(band_width=128, learning_rate=0.01, cosine_decay=True)
ORIGINAL_DNN = Network(output="sigmoid", epochs=200, batch=10)
"""Al-Sa'd et al."""
CNN = Network(
    convolutions=((32, 3), (64, 3), (64, 1), (128, 1), (128, 3), (256, 1)),
    dropout=0.2,
    hidden=(256,),
    loss="cross-entropy",
    epochs=350,
    batch=50,
)
"""Al-Emadi and Al-Senaid, with the sizes in their repository."""
EIGHT_CHANNEL_CNN = Network(
    channels=8, convolutions=((64, 2), (128, 2)), dropout=0.2, hidden=(128,), loss="cross-entropy", epochs=100
)
"""Allahham et al. Only the channels, the loss and the optimiser are known; the sizes are a reconstruction."""
