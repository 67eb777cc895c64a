"""The command `export`: a model as ONNX and for `torch.export.load`."""

from pathlib import Path

from pipeline.inference.locate import located
from pipeline.provenance import require_replaceable


def run(model: str, out: Path, force: bool) -> None:
    import torch

    from pipeline.inference.export import FILES, export
    from pipeline.inference.model import Model

    require_replaceable([out / name for name in FILES], force=force)
    with located(model) as folder:
        loaded = Model.load(folder, torch.device("cpu"))
    print(f"Wrote {', '.join(path.name for path in export(loaded, out))} in {out}.")
