"""The command `export`: a model as ONNX and for `torch.export.load`."""

from pathlib import Path

import styledial
from styledial.pipeline.core.provenance import require_replaceable


def run(model: str, out: Path, force: bool, trust_code: bool) -> None:
    from styledial.pipeline.inference.export import FILES, export  # slow to import

    require_replaceable([out / name for name in FILES], force=force)
    loaded = styledial.load(model, device="cpu", trust_code=trust_code).model
    written = export(loaded, out, scores_beside(Path(model)))
    print(f"Wrote {', '.join(path.name for path in written)} in {out}.")


def scores_beside(model: Path) -> str:
    """Those that `evaluate` wrote beside this very model, if any."""
    from styledial.pipeline.evaluation.scores import SCORES, Evaluation, model_digest
    from styledial.pipeline.evaluation.summary import as_markdown

    model = model.resolve()
    if model.name != "model" or not (model.parent / SCORES).is_file():
        return ""
    evaluation = Evaluation.load(model.parent)
    return as_markdown(evaluation) if evaluation.model == model_digest(model.parent) else ""
