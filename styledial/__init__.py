"""Train, compare and use image-to-image models with a dial or with many domains.

    model = styledial.load("runs/lscgan/model")
    model.translate("me.jpg", to=70).save("aged.png")
"""

from os import PathLike
from typing import TYPE_CHECKING

from styledial.pipeline.core.errors import UserError

if TYPE_CHECKING:
    import torch

    from styledial.pipeline.inference.predictor import Predictor

__all__ = ["UserError", "load"]


def load(
    model: str | PathLike[str],
    *,
    device: "str | torch.device | None" = None,
    trust_code: bool = False,
) -> "Predictor":
    """Opens a model's folder, or an MLflow URI such as `models:/ager/1`.

    The device is a GPU if there is one. No code in a model is run unless `trust_code` is set,
    which only a model with networks of a project's own needs.
    """
    import torch  # here, so that the command starts quickly

    from styledial.pipeline.core.device import local_device
    from styledial.pipeline.inference.model import Model
    from styledial.pipeline.inference.predictor import Predictor
    from styledial.pipeline.tracking.locate import located

    with located(model) as folder:
        chosen = local_device() if device is None else torch.device(device)
        return Predictor(Model.load(folder, chosen, trust_code=trust_code))
