"""The notes under a comparison: what its scores rest on, and which trials failed."""

from styledial.pipeline.evaluation import catalog
from styledial.pipeline.evaluation.caveats import caveats, split_rule
from styledial.pipeline.evaluation.scores import MOST_FOR_SSIM, RESIZES, Evaluation
from styledial.pipeline.runs.report.gather import Group


def notes_for(group: Group, table: str, alike: bool) -> list[str]:
    scored = [entry for entry in group.entries if entry.evaluations]
    notes = [group.sweep.note] if group.sweep and group.sweep.note else []
    bases: dict[str, list[str]] = {}
    for entry in scored:
        bases.setdefault(_basis(entry.evaluations[0], table), []).append(entry.name)
    notes += [
        (f"{', '.join(names)}: " if len(bases) > 1 else "") + text for text, names in bases.items()
    ]
    if any(len(entry.evaluations) > 1 for entry in scored):
        notes.append("± is the standard deviation over seeds.")
    if not alike:
        notes.append(
            "The rows were scored under different settings, so none is marked as the best."
        )
    if table == catalog.TARGET:
        doubted: dict[str, list[str]] = {}
        for entry in scored:
            for text in dict.fromkeys(t for found in entry.evaluations for t in caveats(found)):
                doubted.setdefault(text, []).append(entry.name)
        notes += [f"{', '.join(names)}: {text}" for text, names in doubted.items()]
    return notes + [failure for entry in group.entries for failure in entry.failures]


def _basis(evaluation: Evaluation, table: str) -> str:
    """What a table's scores rest on."""
    about, s = evaluation.about, evaluation.settings
    facts = [f"Test split at {about['size']} pixels"]
    if table == catalog.QUALITY:
        if "fid_results" in about:
            network = f"{s['fid']}, resized {RESIZES[s['fid']]}"
            facts.append(f"FID and KID ({network}) on {evaluation.fid_basis}")
        facts.append(f"up to {s['styles']} styles a photo")
    elif table == catalog.TARGET:
        facts.append(
            f"{about['translated_photos']} photos, and up to {MOST_FOR_SSIM} a target for SSIM"
        )
    else:
        facts.append(f"{about['dial_photos']} photos along the dial")
    if table != catalog.QUALITY and "judge_split" in about:
        facts.append(
            f"judges fitted to {about['judge_photos']} photos of the {about['judge_split']} split"
        )
    if table == catalog.TARGET and "second_label" in about:
        facts.append(f"the second label is the {about['second_label']}")
    if table == catalog.CONTINUITY and "label_unit" in about:
        facts.append(f"errors are in {about['label_unit']}")
    rule = split_rule(evaluation) if table == catalog.TARGET else ""
    return f"{'; '.join(facts)}. {rule}".strip()
