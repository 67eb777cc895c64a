"""Finds or downloads pretrained weights, and verifies each file by its hash."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import atomic_file, file_digest

HUB_FILE = "model.safetensors"


@dataclass(frozen=True)
class Weights:
    source: str  # a Hugging Face repository, or the URL that the network's own loader uses
    digest: str  # the start of the file's SHA-256
    revision: str | None = None  # the repository's commit

    @property
    def on_hub(self) -> bool:
        return self.revision is not None


DINOV2 = "dinov2"
WEIGHTS = {
    DINOV2: Weights(
        "facebook/dinov2-small",
        "ae1e99fcefd534ed978cdeb8326f0803",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    ),
    "resnet18": Weights(
        "timm/resnet18.a1_in1k",
        "80c49dee3da4822c009c5a7fe591e922",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    ),
    "inception-tv": Weights(
        "timm/inception_v3.tv_in1k",
        "9c452c63a67fd03a38a78c401ba12d4b",
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    ),
    "vgg": Weights(
        "timm/vgg16.tv_in1k",
        "57b026918159a6bf9faf8405c3a55190",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    ),
    "inception": Weights(
        "https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/"
        "pt_inception-2015-12-05-6726825d.pth",
        "6726825d",
    ),
    "alex": Weights("https://download.pytorch.org/models/alexnet-owt-7be5be79.pth", "7be5be79"),
}
FID_NETWORKS, LPIPS_NETWORKS = ("inception-tv", "inception"), ("vgg", "alex")  # defaults first
PRESETS_NETWORKS = (DINOV2, "resnet18", "inception-tv", "vgg")  # all that `cpu` and `gpu` use
SMALLEST_LPIPS_SIDE = {"vgg": 16, "alex": 31}


def _in_torch_cache(name: str) -> Path:
    """Where pytorch-fid and torchvision look before they download."""
    from torch.hub import get_dir

    weights = WEIGHTS[name]
    file = f"{name}-{weights.digest[:8]}.safetensors" if weights.on_hub else weights.source
    return Path(get_dir(), "checkpoints", file.rpartition("/")[2])


def cached(name: str) -> Path | None:
    """The file, unverified, if it is on this machine."""
    weights, path = WEIGHTS[name], _in_torch_cache(name)
    if path.is_file():
        return path
    if not weights.on_hub:
        return None
    found = _hub().try_to_load_from_cache(weights.source, HUB_FILE, revision=weights.revision)
    return Path(found) if isinstance(found, str) else None


def fetch(name: str, otherwise: str = "") -> Path:
    """The verified file, downloaded only if absent. `otherwise` is added to the error message."""
    weights = WEIGHTS[name]
    if not (path := cached(name)):
        try:
            path = _download(name)
        except Exception as error:  # the hub's client lets its HTTP library's errors through
            raise UserError(
                f"The weights of {name} are not on this machine, and {weights.source} did not give "
                f"them ({type(error).__name__}). Run `styledial weights {name}` where there is a "
                f"network, and give its file to `styledial weights --file` here. {otherwise}"
            ) from None
    if not file_digest(path).startswith(weights.digest):
        raise UserError(f"{path} is not the weights of {name}. Delete it, and try again.")
    return path


def adopt(file: Path) -> tuple[str, Path]:
    """Copies a file of known weights into the cache. Returns their name and new path."""
    digest = file_digest(file)
    for name, weights in WEIGHTS.items():
        if digest.startswith(weights.digest):
            path = _in_torch_cache(name)
            with atomic_file(path) as scratch:
                shutil.copyfile(file, scratch)
            return name, path
    sources = "".join(f"\n  {name}: {weights.source}" for name, weights in WEIGHTS.items())
    raise UserError(f"{file} is none of the known weights, or is damaged. They are:{sources}")


def _hub() -> ModuleType:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read on import
    import huggingface_hub

    return huggingface_hub


def _download(name: str) -> Path:
    from torch.hub import download_url_to_file

    weights, path = WEIGHTS[name], _in_torch_cache(name)
    if weights.on_hub:
        return Path(_hub().hf_hub_download(weights.source, HUB_FILE, revision=weights.revision))
    path.parent.mkdir(parents=True, exist_ok=True)
    download_url_to_file(weights.source, str(path), weights.digest)
    return path
