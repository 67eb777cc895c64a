"""THE loop: it makes the updates that a method describes, on one worker or on many."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor

from models.method import Batch, Method, Phase
from pipeline.errors import UserError
from pipeline.shards.feed import batches
from pipeline.shards.reader import Split
from pipeline.shards.sampler import Sampler
from pipeline.training.allocator import keep_freed_memory
from pipeline.training.settings import LoopSettings
from pipeline.training.team import Team

ALONE = Team()


class Trainer:
    """A method with its optimizers, its moving average and the number of steps done."""

    def __init__(
        self,
        build: Callable[[], Method],
        settings: LoopSettings,
        device: torch.device,
        team: Team = ALONE,
    ) -> None:
        self.settings, self.device, self.team, self.step = settings, device, team, 0
        self.dtype = torch.float64 if settings.precision == "float64" else torch.float32
        self.bfloat16 = settings.precision == "bfloat16" or (
            settings.precision == "auto"
            and device.type == "cuda"
            and torch.cuda.is_bf16_supported(including_emulation=False)
        )
        if device.type == "cuda":
            torch.backends.cudnn.benchmark = True  # every step has the same shapes
        else:
            keep_freed_memory()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.method = build()
        self.method.to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # The same seed is not enough: other processors may round the initial weights otherwise.
        team.follow_first(list(self.method.state_dict().values()))
        self.average = product = self.method.product
        if settings.ema > 0:
            self.average = copy.deepcopy(product).requires_grad_(False).eval()
        self.optimizers = self.method.optimizers()
        self._rates = [
            (group, group["lr"]) for o in self.optimizers.values() for group in o.param_groups
        ]
        pairs = zip(self.average.parameters(), product.parameters(), strict=True)
        self._followed = {weight: mean for mean, weight in pairs if weight.requires_grad}
        self._buffers = list(self.average.buffers()), list(product.buffers())
        self._moves_product = {
            name
            for name, optimizer in self.optimizers.items()
            if any(w in self._followed for group in optimizer.param_groups for w in group["params"])
        }
        self._terms: defaultdict[str, list[Tensor]] = defaultdict(list)

    def run(
        self,
        split: Split,
        after_step: Callable[["Trainer"], None] | None = None,
        until: int | None = None,
    ) -> None:
        """Train up to `until`, or the end. `after_step` is the one way out, for Ray and MLflow."""
        s = self.settings
        sampler = Sampler(
            split.domains,
            self.method.needs,
            batch_size=s.batch_size,
            seed=s.seed,
            flip=split.manifest.flip,
            crop=s.crop,
        )
        for batch in batches(
            split,
            sampler,
            range(self.step, until or s.steps),
            device=self.device,
            dtype=self.dtype,
            rank=self.team.rank,
            workers=self.team.size,
        ):
            self.iterate(batch)
            if after_step:
                after_step(self)

    def iterate(self, batch: Batch) -> None:
        """One iteration. The host never waits for the device in here."""
        factor = self.method.rate_factor(self.step, self.settings.steps)
        for group, rate in self._rates:
            group["lr"] = rate * factor
        phases, moved = self.method.phases(batch, self.step), False
        while True:
            # No cache: it would keep weights cast under no_grad, and cut their gradients.
            with torch.autocast(
                self.device.type, torch.bfloat16, self.bfloat16, cache_enabled=False
            ):
                phase = next(phases, None)
            if phase is None:
                break
            self._update(phase)
            moved |= not self._moves_product.isdisjoint(phase.trains)
        if moved and self.settings.ema > 0:
            self._update_average()
        self.step += 1

    def _update(self, phase: Phase) -> None:
        optimizers = [self.optimizers[name] for name in phase.trains]
        weights = [w for o in optimizers for group in o.param_groups for w in group["params"]]
        # With `inputs`, autograd skips the gradients of all weights that the phase does not train.
        phase.loss.backward(inputs=weights)
        for weight in weights:
            if weight.grad is None:  # another worker's share of the batch may have used it
                weight.grad = torch.zeros_like(weight)
        self.team.average([*(weight.grad for weight in weights), *phase.pooled])
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        for name, term in phase.terms.items():
            self._terms[f"{phase.name}/{name}"].append(term.detach().to(self.dtype))

    @torch.no_grad()
    def _update_average(self) -> None:
        decay = self.settings.ema
        if self.settings.ema_warmup:
            decay = min(decay, self.step / (self.step + 10))
        torch._foreach_lerp_([*self._followed.values()], [*self._followed], 1 - decay)
        if self._buffers[0]:
            torch._foreach_copy_(*self._buffers)

    def take_losses(self) -> dict[str, float]:
        """Each term's mean since the last call, over all workers. All of them must call it."""
        means = torch.stack([torch.stack(values).mean() for values in self._terms.values()])
        self.team.average([means])
        losses = dict(zip(self._terms, means.tolist(), strict=True))
        self._terms.clear()
        for name, value in losses.items():
            if not math.isfinite(value):
                raise UserError(
                    f"Training diverged: {name} became {value} by step {self.step}. Earlier "
                    "checkpoints are kept. Try a lower rate or smaller λ weights."
                )
        return losses
