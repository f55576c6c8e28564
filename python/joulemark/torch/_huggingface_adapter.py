from collections.abc import Callable
from typing import Any

from transformers import Trainer, TrainerCallback, TrainerControl

from joulemark._core import UsageError
from joulemark.optimize import Callback
from joulemark.optimize._callback import for_trainer
from joulemark.optimize._work import work_in
from joulemark.torch._huggingface_batches import calling_trainer, watch_batches


class Adapter(TrainerCallback):
    """Sends the Trainer's events to joulemark's callbacks, and stops it when one says so.

    `metric` is the key of what `on_evaluate` gets, such as "eval_accuracy". A step is one of the
    optimizer, with all its accumulated batches.
    """

    def __init__(self, *callbacks: Callback, metric: str | None = None) -> None:
        self._callbacks = for_trainer(callbacks, metric)
        self._evaluated: set[str] = set()  # The keys since the last step; each set has its own.
        self._metric = metric
        self._training = False
        self._stop_watching: Callable[[], None] | None = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._unwatch()  # An exception may have ended the last training.
        trainer = calling_trainer()
        # A loader of the user's own need not go by the arguments.
        if trainer and type(trainer).get_train_dataloader is Trainer.get_train_dataloader:
            steps, ranks = args.gradient_accumulation_steps, args.world_size * max(args.n_gpu, 1)
            parts = (1, steps, ranks, steps * ranks)
            sizes = [args.per_device_train_batch_size * part for part in parts]
            self._callbacks._on_batch_sizes(sizes, steps * ranks)
        if trainer is not None:
            self._stop_watching = watch_batches(trainer, self._take_batch)
        self._callbacks.on_train_begin()
        if state.global_step:
            self._callbacks._on_resume()

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._training = False
        self._unwatch()
        self._callbacks.on_train_end()

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._training = True  # An evaluation before this is of no training.
        self._callbacks.on_epoch_begin()

    def on_epoch_end(self, args: Any, state: Any, control: TrainerControl, **kwargs: Any) -> None:
        self._callbacks.on_epoch_end()
        self._after(control)

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._evaluated and self._metric and self._metric not in self._evaluated:
            raise UsageError(
                f"no metric is called {self._metric!r}. Choose from {sorted(self._evaluated)}."
            )
        self._evaluated.clear()
        self._callbacks.on_step_begin()

    def on_step_end(self, args: Any, state: Any, control: TrainerControl, **kwargs: Any) -> None:
        self._callbacks.on_step_end()
        self._after(control)

    def on_evaluate(self, args: Any, state: Any, control: TrainerControl, **kwargs: Any) -> None:
        if not self._training:
            return
        metrics = kwargs["metrics"]
        self._evaluated.update(metrics)
        self._callbacks.on_evaluate(metrics.get(self._metric))
        control.should_training_stop |= self._callbacks.should_stop

    def _take_batch(self, batch: object) -> None:
        if work := work_in(batch):
            self._callbacks.add_work(**work)

    def _unwatch(self) -> None:
        if self._stop_watching:
            self._stop_watching()
        self._stop_watching = None

    def _after(self, control: TrainerControl) -> None:
        """The Trainer has no event before it evaluates or saves, but has just decided to."""
        if control.should_evaluate or control.should_save:
            self._callbacks.on_evaluate_begin()
        control.should_training_stop |= self._callbacks.should_stop
