"""What a detector that was trained in air finds in raw and in enhanced images."""

from itertools import islice

import cv2
import numpy as np
import torch
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from aquamds_ros import Pipeline
from aquamds_ros.io.images import read_image
from aquamds_synthesis.tensors import to_batch
from common import clip, held_out, paper_pairs, parser, show

WEIGHTS = "facebook/detr-resnet-50"
PERSON, SURE = 1, 0.7
# The checkpoint names its ResNet as timm does, and timm needs torchvision.
NAMES = {
    r"model\.conv1": "model.embedder.embedder.convolution",
    r"model\.bn1": "model.embedder.embedder.normalization",
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
    **{rf"\.layer{n + 1}\.": f".encoder.stages.{n}.layers." for n in range(4)},
    **{rf"(?<=\d)\.conv{n + 1}": f".layer.{n}.convolution" for n in range(3)},
    **{rf"(?<=\d)\.bn{n + 1}": f".layer.{n}.normalization" for n in range(3)},
}


def open_detector():
    config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91)
    model, loading = DetrForObjectDetection.from_pretrained(
        WEIGHTS, config=config, key_mapping=NAMES, output_loading_info=True
    )
    assert not loading["missing_keys"], loading["missing_keys"]
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]

    @torch.no_grad()
    def detect(rgb):
        """The probability of each class, for the box that is most sure of it."""
        image = to_batch([cv2.resize(rgb, (512, 384), interpolation=cv2.INTER_AREA)])
        return model((image - mean) / std).logits[0].softmax(1)[:, :-1].amax(0).numpy()

    return detect


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    pipeline, detect = Pipeline(args.model, "cpu"), open_detector()

    def both(rgb):
        return detect(rgb), detect(pipeline(rgb).enhanced)

    photos = [path for path in held_out(args.data / "underwater") if path.parent.name == "suim"]
    people = np.array([both(read_image(path)) for path in photos[::2]])[..., PERSON] > SURE
    show(
        f"{len(people)} held-out photos, many of divers: with a person; raw, enhanced",
        people.sum(0),
    )
    for path in sorted((args.data / "clips").iterdir()):
        scores = np.array([both(rgb) for rgb in islice(clip(path), 0, 120, 12)])
        show(f"{path.stem}: the best box's score; raw, enhanced", scores.max(2).mean(0))
    found = [
        np.array(both(wet))[:, detect(clean) > SURE] > SURE for wet, clean in paper_pairs(args.data)
    ]
    show(
        "paper-mode pairs: share of the clean image's classes; raw, enhanced",
        np.hstack(found).mean(1),
    )
