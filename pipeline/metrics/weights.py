"""The weights of the metrics' networks. Each is known by its hash, so none can be substituted."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import UserError
from pipeline.files import file_digest

HUB_FILE = "model.safetensors"


@dataclass(frozen=True)
class Weights:
    source: str  # a Hugging Face repository, or the URL that the network's own loader has
    digest: str  # the start of the file's SHA-256

    @property
    def on_hub(self) -> bool:
        return "://" not in self.source


WEIGHTS = {
    "inception-tv": Weights("timm/inception_v3.tv_in1k", "9c452c63a67fd03a38a78c401ba12d4b"),
    "vgg": Weights("timm/vgg16.tv_in1k", "57b026918159a6bf9faf8405c3a55190"),
    "inception": Weights(
        "https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/"
        "pt_inception-2015-12-05-6726825d.pth",
        "6726825d",
    ),
    "alex": Weights("https://download.pytorch.org/models/alexnet-owt-7be5be79.pth", "7be5be79"),
}
FID_NETWORKS, LPIPS_NETWORKS = ("inception-tv", "inception"), ("vgg", "alex")  # defaults first
SMALLEST_LPIPS_SIDE = {"vgg": 16, "alex": 31}


def _in_torch_cache(name: str) -> Path:
    """Where pytorch-fid and torchvision look before they download."""
    from torch.hub import get_dir

    weights = WEIGHTS[name]
    file = f"{name}-{weights.digest[:8]}.safetensors" if weights.on_hub else weights.source
    return Path(get_dir(), "checkpoints", file.rpartition("/")[2])


def fetch(name: str, otherwise: str = "") -> Path:
    """The verified file. Nothing is contacted once it is there. `otherwise` is a further remedy."""
    weights, path = WEIGHTS[name], _in_torch_cache(name)
    if not path.is_file():
        try:
            path = _from_hub(weights.source) if weights.on_hub else _from_url(weights, path)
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
    """Copies a file of known weights into the cache. Returns their name and new place."""
    digest = file_digest(file)
    for name, weights in WEIGHTS.items():
        if digest.startswith(weights.digest):
            path = _in_torch_cache(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            return name, Path(shutil.copyfile(file, path.with_suffix(".partial"))).replace(path)
    sources = "".join(f"\n  {name}: {weights.source}" for name, weights in WEIGHTS.items())
    raise UserError(f"{file} is none of the metrics' weights, or is damaged. They are:{sources}")


def _from_hub(repository: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read on import
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, HUB_FILE)
    return Path(cached if isinstance(cached, str) else hf_hub_download(repository, HUB_FILE))


def _from_url(weights: Weights, path: Path) -> Path:
    from torch.hub import download_url_to_file

    path.parent.mkdir(parents=True, exist_ok=True)
    download_url_to_file(weights.source, str(path), weights.digest)
    return path
