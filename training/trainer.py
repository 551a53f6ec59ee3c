"""The optimization loop that all networks share. An interrupted run resumes to the same result on the CPU."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from matplotlib.figure import Figure
from pytorch_optimizer import SOAP
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import get_ema_multi_avg_fn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from backend.device import enable_mixed_precision
from backend.io.atomic import write_atomically
from backend.packs.migrations import migrate_state_dict
from training import distributed
from training.config import Schedule

CHECKPOINT_SECONDS = 120
_WARM_UP_STEPS = 60
_DECAY_FRACTION = 0.7
_LOG_STEPS = 50  # the losses are read from the device only this often
_AVERAGING_FRACTION = 0.01  # of the steps, over which the weights are averaged
_VALIDATION_COUNT, _VALIDATION_BATCHES = 20, 4


class _LossModule(nn.Module):
    """Makes the loss a module's forward pass, which DistributedDataParallel requires."""

    def __init__(self, network: nn.Module, compute_loss: Callable[[int, int], Tensor]) -> None:
        super().__init__()
        self.network = network
        self._compute_loss = compute_loss

    def forward(self, step: int, batch_size: int) -> Tensor:
        return self._compute_loss(step, batch_size)


def train_network(
    network: nn.Module,
    compute_loss: Callable[[int, int], Tensor],
    schedule: Schedule,
    directory: Path,
    save_preview: Callable[[Path], None] = lambda path: None,
    has_validation: bool = False,
) -> None:
    """Train `network` in place, and leave it with the exponential moving average of its weights.

    `compute_loss` takes the step and this process's batch size. It must draw all its randomness from
    PyTorch's global generator. With `has_validation`, it must use the validation shapes in evaluation mode.
    """
    state = _TrainingState(network, schedule, directory / "checkpoint.pt")
    with distributed.main_process_first():
        state.load_checkpoint()
    steps = range(len(state.losses), schedule.steps)
    model: nn.Module = _LossModule(network, compute_loss)
    if distributed.WORLD_SIZE > 1 and steps:
        model = DistributedDataParallel(model, find_unused_parameters=True)
    batch_size = -(-schedule.batch_size // distributed.WORLD_SIZE)
    log = SummaryWriter(directory, purge_step=steps.start) if distributed.IS_MAIN_PROCESS and steps else None
    progress_bar = tqdm(
        steps, directory.name, schedule.steps, initial=steps.start, mininterval=2, disable=log is None
    )
    saved_at, pending_losses = time.monotonic(), []
    for step in progress_bar:
        torch.manual_seed(step * distributed.WORLD_SIZE + distributed.RANK)
        with enable_mixed_precision(state.device):
            loss = model(step, batch_size)
        learning_rate = schedule.learning_rate * min(
            (step + 1) / _WARM_UP_STEPS, 1, (1 - step / schedule.steps) / _DECAY_FRACTION
        )
        _run_optimizer_step(network, state.optimisers, loss, learning_rate)
        state.update_averages(1 - 1 / min(step + 1, 1 + _AVERAGING_FRACTION * schedule.steps))
        if log is None:
            continue
        pending_losses.append(loss.detach())
        is_last = step + 1 == schedule.steps
        if has_validation and (is_last or (step + 1) % max(schedule.steps // _VALIDATION_COUNT, 1) == 0):
            torch.manual_seed(0)
            with state.use_averages(), enable_mixed_precision(state.device):
                batches = [compute_loss(0, batch_size) for _ in range(_VALIDATION_BATCHES)]
            state.validation_losses[step] = torch.stack(batches).mean().item()
            log.add_scalar("validation loss", state.validation_losses[step], step)
        needs_checkpoint = is_last or time.monotonic() - saved_at > CHECKPOINT_SECONDS
        if needs_checkpoint or step % _LOG_STEPS == 0:
            state.losses += torch.stack(pending_losses).tolist()
            pending_losses.clear()
            log.add_scalar("loss", state.losses[-1], step)
            progress_bar.set_postfix(loss=f"{statistics.fmean(state.losses[-100:]):.4f}", refresh=False)
        if needs_checkpoint:
            state.save_checkpoint()
            log.flush()
            _plot_losses(state.losses, state.validation_losses, directory / "loss.png")
            with state.use_averages():
                save_preview(directory / "preview.png")
            saved_at = time.monotonic()
    state.swap_averages()
    network.eval().requires_grad_(False)


class _TrainingState:
    """Everything that a checkpoint stores."""

    def __init__(self, network: nn.Module, schedule: Schedule, path: Path) -> None:
        self._network, self._path = network, path
        self._parameters = [parameter.data for parameter in network.parameters()]
        self._averages = [parameter.clone() for parameter in self._parameters]
        self.device = self._parameters[0].device
        self.optimisers = _create_optimizers(network, schedule)
        self.losses: list[float] = []
        self.validation_losses: dict[int, float] = {}

    def load_checkpoint(self) -> None:
        if not self._path.exists():
            return
        saved = torch.load(self._path, self.device, weights_only=True)
        self._network.load_state_dict(migrate_state_dict(saved["states"][0]))
        for optimiser, state in zip(self.optimisers, saved["states"][1:], strict=True):
            optimiser.load_state_dict(state)
        # Checkpoints of run format 1 have neither of the last two.
        self.losses, self.validation_losses = saved["losses"], saved.get("validation_losses", {})
        self._averages = [tensor.clone() for tensor in saved.get("averages", self._parameters)]

    def save_checkpoint(self) -> None:
        states = [self._network.state_dict(), *(optimiser.state_dict() for optimiser in self.optimisers)]
        content = {
            "losses": self.losses,
            "validation_losses": self.validation_losses,
            "states": states,
            "averages": self._averages,
        }
        with write_atomically(self._path) as temporary_path:
            torch.save(content, temporary_path)

    def update_averages(self, decay: float) -> None:
        get_ema_multi_avg_fn(decay)(self._averages, self._parameters, None)

    def swap_averages(self) -> None:
        for parameter, average in zip(self._parameters, self._averages, strict=True):
            previous = parameter.clone()
            parameter.copy_(average)
            average.copy_(previous)

    @contextmanager
    def use_averages(self) -> Iterator[None]:
        """Put the network in evaluation mode, with the averaged weights and without gradients."""
        self.swap_averages()
        self._network.eval()
        with torch.no_grad():
            yield
        self._network.train()
        self.swap_averages()


def _run_optimizer_step(
    network: nn.Module, optimisers: list[torch.optim.Optimizer], loss: Tensor, learning_rate: float
) -> None:
    network.zero_grad()
    loss.backward()
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    for parameter in trainable:
        if parameter.grad is None:  # unused in this batch; the optimizers' step counts must stay equal
            parameter.grad = torch.zeros_like(parameter)
    for optimiser in optimisers:
        optimiser.param_groups[0]["lr"] = learning_rate
        optimiser.step()


def _create_optimizers(network: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Return the optimizers.

    SOAP's preconditioning pays off only on weight matrices, so the rest gets Adam.
    """
    if schedule.optimiser == "adam":
        return [torch.optim.Adam(network.parameters(), fused=True)]
    matrices = {id(layer.weight): layer.weight for layer in network.modules() if isinstance(layer, nn.Linear)}
    others = [parameter for parameter in network.parameters() if id(parameter) not in matrices]
    return [
        SOAP(
            list(matrices.values()),
            betas=(0.95, 0.99),
            weight_decay=0.01,
            precondition_frequency=40,
            max_precondition_dim=schedule.preconditioner_size,
        ),
        torch.optim.Adam(others, betas=(0.9, 0.99), fused=True),
    ]


def _plot_losses(losses: list[float], validation_losses: dict[int, float], path: Path) -> None:
    window = max(len(losses) // 200, 1)
    means = torch.tensor(losses).unfold(0, window, window).mean(dim=1)
    figure = Figure(figsize=(7, 4), layout="tight")
    axes = figure.add_subplot(xlabel="step", ylabel="loss", yscale="log")
    axes.plot(window * torch.arange(len(means)), means, label="training")
    axes.plot(list(validation_losses), list(validation_losses.values()), label="validation")
    axes.legend()
    figure.savefig(path)
