"""Losses, chosen by what a network predicts. Each is averaged per image, then over the batch."""

from torch import Tensor

from aquamds_training.data.batches import Batch
from aquamds_training.losses.geometry import geometry_terms
from aquamds_training.losses.image import colour_terms, snow_terms
from aquamds_training.losses.paper import paper_terms
from aquamds_training.networks.prediction import Prediction
from aquamds_training.recipe import Loss


def losses(prediction: Prediction, batch: Batch, weights: Loss) -> dict[str, Tensor]:
    terms: dict[str, Tensor] = {}
    if prediction.log_depth is not None:
        terms.update(geometry_terms(prediction, batch, weights))
    if prediction.disparities:
        terms.update(paper_terms(prediction, batch, weights))
    if prediction.colour is not None:
        terms.update(colour_terms(prediction.colour, batch, weights))
    if prediction.snow is not None:
        terms.update(snow_terms(prediction.snow, batch))
    if prediction.enhanced is not None:
        terms["charbonnier"] = ((prediction.enhanced - batch.target) ** 2 + 1e-6).sqrt()
    return {name: value.mean() for name, value in terms.items()}
