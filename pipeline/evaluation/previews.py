"""Sample sheets and classifier accuracy during training. Neither uses the test split."""

import numpy as np
import torch
from PIL import Image
from torch import nn

from styledial.models.method import Translator
from styledial.pipeline.core.pixels import chunks
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.evaluation.judges import topk_hits
from styledial.pipeline.evaluation.sheet import dial_sheet, reference_sheet, sheet_photos

MAX_VALIDATION_PHOTOS = 2000


class SampleSheets:
    def __init__(self, validation: Split, training: Split, *, by_reference: bool) -> None:
        self.dial, self.by_reference = training.manifest.dial, by_reference
        self.sources, self.references = sheet_photos(validation or training)

    def __call__(self, translator: nn.Module) -> tuple[dict[str, float], Image.Image]:
        assert isinstance(translator, Translator)
        if not self.by_reference:
            return {}, dial_sheet(translator, self.dial, self.sources, steps_beyond=1)
        return {}, reference_sheet(
            translator,
            self.sources,
            self.references,
            lambda photos, _: translator.style_from_reference(None, photos[0]),
        )


class ValidationAccuracy:
    def __init__(self, validation: Split, training: Split) -> None:
        self.split = validation
        self.photos = np.random.default_rng(0).permutation(len(validation))[:MAX_VALIDATION_PHOTOS]

    @torch.inference_mode()
    def __call__(self, classifier: nn.Module) -> tuple[dict[str, float], None]:
        if not len(self.photos):
            return {}, None
        weight, correct = next(classifier.parameters()), []
        for chunk in chunks(self.photos, self.split.manifest.task, weight.device):
            images = self.split.images(chunk, weight.device, weight.dtype)
            domains = torch.from_numpy(self.split.domains[chunk]).to(weight.device)
            correct.append(torch.stack(topk_hits(classifier(images), domains), dim=1))
        top1, top5 = torch.cat(correct).float().mean(0).tolist()
        return {"val/top1": top1, "val/top5": top5}, None
