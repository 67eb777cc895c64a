"""The command `export`: a model as ONNX and for `torch.export.load`."""

from pathlib import Path

from pipeline.inference.locate import located


def run(model: str, out: Path) -> None:
    import torch

    from pipeline.inference.export import export
    from pipeline.inference.model import Model

    with located(model) as folder:
        loaded = Model.load(folder, torch.device("cpu"))
    print(f"Wrote {', '.join(path.name for path in export(loaded, out))} in {out}.")
