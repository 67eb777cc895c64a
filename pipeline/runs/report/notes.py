"""The notes under a comparison: how its scores were measured, and which trials failed."""

from styledial.pipeline.evaluation import catalog
from styledial.pipeline.evaluation.caveats import caveats, split_rule
from styledial.pipeline.evaluation.scores import MAX_FOR_SSIM, RESIZES, Evaluation
from styledial.pipeline.runs.report.gather import Group

MAIN = "main"  # the table that comes first, with a few scores of each of the others


def notes_for(group: Group, table: str) -> list[str]:
    scored = [entry for entry in group.entries if entry.evaluations]
    notes = [group.sweep.note] if group.sweep and group.sweep.note else []
    bases: dict[str, list[str]] = {}
    for entry in scored:
        bases.setdefault(_basis(entry.evaluations[0], table), []).append(entry.name)
    for text, names in bases.items():
        notes.append(f"{', '.join(names)}: {text}" if len(bases) > 1 else text)
    if any(len(entry.evaluations) > 1 for entry in scored):
        notes.append("± is the standard deviation over seeds.")
    if not group.comparable:
        notes += ["The rows were scored under different settings, so none is marked as the best."]
    if table in (MAIN, catalog.TARGET):
        notes += warnings_for(group)
    return notes + [failure for entry in group.entries for failure in entry.failures]


def warnings_for(group: Group) -> list[str]:
    """Each of the evaluations' caveats once, after the names of the rows that have it."""
    by_caveat: dict[str, list[str]] = {}
    for entry in group.entries:
        for text in dict.fromkeys(t for found in entry.evaluations for t in caveats(found)):
            by_caveat.setdefault(text, []).append(entry.name)
    scored = sum(bool(entry.evaluations) for entry in group.entries)
    return [
        text if len(names) == scored else f"{', '.join(names)}: {text}"
        for text, names in by_caveat.items()
    ]


def _basis(evaluation: Evaluation, table: str) -> str:
    """How a table's scores were measured: the split, the networks and the counts."""
    about, s = evaluation.about, evaluation.settings
    facts = [f"Test split at {about['size']} pixels"]
    if table == catalog.QUALITY:
        if "fid_results" in about:
            network = f"{s['fid']}, resized {RESIZES[s['fid']]}"
            facts.append(f"FID and KID ({network}) on {evaluation.fid_basis}")
        facts.append(f"up to {s['styles']} styles a photo")
    elif table == MAIN:
        facts.append(f"{about['translated_photos']} photos")
    elif table == catalog.TARGET:
        photos = about["translated_photos"]
        facts.append(f"{photos} photos, and up to {MAX_FOR_SSIM} a target for SSIM")
    else:
        facts.append(f"{about['dial_photos']} photos along the dial")
    if table != catalog.QUALITY and "judge_split" in about:
        photos, split = about["judge_photos"], about["judge_split"]
        facts.append(f"judges fitted to {photos} photos of the {split} split")
    if table == catalog.TARGET and "second_label" in about:
        facts.append(f"the kept label is the {about['second_label']}")
    if table in (MAIN, catalog.CONTINUITY) and "label_unit" in about:
        facts.append(f"errors are in {about['label_unit']}")
    rule = split_rule(evaluation) if table in (MAIN, catalog.TARGET) else ""
    return f"{'; '.join(facts)}. {rule}".strip()
