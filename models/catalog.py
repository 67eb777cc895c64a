"""The table of methods: the name that users type, and the settings that build it."""

from models.dosgan.settings import ConditionalDosGanSettings, DosGanSettings, StarGanSettings
from models.lscgan.settings import LscGanSettings, StarGan2Settings
from models.settings import MethodSettings

METHODS: dict[str, type[MethodSettings]] = {
    "lscgan": LscGanSettings,
    "stargan2": StarGan2Settings,
    "dosgan": DosGanSettings,
    "dosgan-c": ConditionalDosGanSettings,
    "stargan": StarGanSettings,
}
