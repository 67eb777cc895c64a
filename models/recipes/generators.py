"""Which generator a recipe's settings ask for."""

from styledial.models.recipes.blocks import RecipeGenerator
from styledial.models.recipes.editing_generator import EditingGenerator
from styledial.models.recipes.paired_generator import (
    MirroringGenerator,
    PaintingGenerator,
    SummaryGenerator,
    WarpingGenerator,
)
from styledial.models.recipes.settings import RecipeSettings
from styledial.models.settings import Task

PAIRED_GENERATORS = {  # by the setting `reuses`
    "mirror": MirroringGenerator,
    "pixels": WarpingGenerator,
    "features": PaintingGenerator,
    "summary": SummaryGenerator,
}


def generator_for(
    settings: RecipeSettings, task: Task, widths: list[int], middle_blocks: int, style_dim: int
) -> RecipeGenerator:
    """`widths` run from a quarter of the picture's size down to the bottleneck."""
    kind = PAIRED_GENERATORS[settings.reuses] if settings.learns_from_pairs else EditingGenerator
    return kind(task, widths, middle_blocks, style_dim)
