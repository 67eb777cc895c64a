"""The command `export`: a model as ONNX and for `torch.export.load`."""

from pathlib import Path

import styledial
from styledial.pipeline.core.provenance import require_replaceable


def run(model: str, out: Path, force: bool, trust_code: bool) -> None:
    from styledial.pipeline.inference.export import FILES, export  # slow to import

    require_replaceable([out / name for name in FILES], force=force)
    loaded = styledial.load(model, device="cpu", trust_code=trust_code).model
    print(f"Wrote {', '.join(path.name for path in export(loaded, out))} in {out}.")
