"""Tries the ways to prepare and to hold out the rows, then each head, and keeps the best."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .. import losses
from .._errors import ConvergenceError, Doubt
from .._metrics import telling_metric
from .._runtime import stage
from ..concentration import Diagnosis
from . import dependence, intervals, network
from .dependence import Repeats
from .fits import Fit, Fitter, head_name
from .intake import Inputs
from .performance import gain_over
from .rows import Rows
from .scaling import Ranges, penalised_by_block, standardised

# Wild cells are left as they are only if that takes this share off the held-out loss.
_WORTH_NOT_CLIPPING = 0.02
_ROWS_THAT_SHOW_TAILS, _HEAVY_KURTOSIS = 10_000, 3.5


@dataclass
class Contest:
    """`scaling` is "columns", "overall" or None. `ordered` is None if a series is to be found."""

    inputs: Inputs
    fitter: Fitter
    scaling: str | None
    ordered: bool | None
    notes: list[str]

    fits: list[Fit] = field(default_factory=list)
    ranges: Ranges | None = None
    repeats: Repeats | None = None
    penalties: dict[str, float] = field(default_factory=dict)
    cautions: list[Doubt] = field(default_factory=list)
    best: Fit = field(init=False)
    # The metric in which `best` was clearly better than the head before it.
    decided_by: str | None = None

    @property
    def rows(self) -> Rows:
        return self.fitter.sample.rows

    @property
    def metric(self) -> str:
        judge, targets = self.fitter.judge, self.fitter.sample.targets
        if judge.asked or targets.classes is None:
            return judge.asked or judge.plain_error
        return telling_metric(targets.places, self.rows.weights)

    def open_with(self, loss: losses.Loss) -> None:
        """The first head also settles how the rows are prepared and held out, for all of them."""
        self.fitter.require_memory(loss)
        are_unnamed = self.rows.groups is None
        with stage("Checking the columns"):
            self.ranges = Ranges.of(self.inputs, self.rows, self.scaling == "columns")
            if are_unnamed:
                self.repeats = Repeats.of(self.inputs, self.ranges, self.rows)
                self._hold_out(self.repeats.held_out_together(self.rows, self.notes))
        first = self._best_prepared(loss)
        if are_unnamed:
            first = self._allowing_for_a_series(first, loss)
        self.best = first
        self.fits.append(first)

    def allow_for_near_copies(self, diagnosis: Diagnosis) -> None:
        if (repeats := self.repeats) is None:
            return
        rows = repeats.with_near_copies(diagnosis, self.fitter.features, self.rows, self.notes)
        if rows is None:
            self.cautions += repeats.caution(diagnosis, self.rows)
            return
        self._hold_out(rows)
        self.best = self.fits[0] = self.fitter.fit(self.best.loss)

    def challenge_with(self, loss: losses.Loss) -> None:
        if isinstance(loss, losses.Huber) and self._has_light_tails():
            self.notes.append("huber was not tried, as the residuals have no heavy tails")
            return
        self._challenge(head_name(loss), lambda: self.fitter.fit(loss))

    def _has_light_tails(self) -> bool:
        """Whether many rows show a Gaussian's kurtosis, 3, at which least squares is the best."""
        squares = self.best.outcome.terms["mse"]
        if self.rows.units < _ROWS_THAT_SHOW_TAILS or not squares.any():
            return False
        return self.rows.mean((squares / self.rows.mean(squares)) ** 2) < _HEAVY_KURTOSIS

    def challenge_with_the_network(self, by_column: bool, activation: str) -> None:
        if (ranges := self.ranges) is not None and network.may_help(self.inputs, self.fitter):
            arguments = self.fitter, self.inputs, ranges, by_column, activation, self._is_ahead
            self._challenge(network.NAME, lambda: network.fit_network(*arguments))

    def _challenge(self, name: str, fit: Callable[[], Fit]) -> None:
        try:
            self.fits.append(fit())
        except (ConvergenceError, MemoryError) as error:
            self.notes.append(f"{name} could not be fitted: {error}")
            return
        if metric := self._clearly_better_in(self.fits[-1]):
            self.best, self.decided_by = self.fits[-1], metric

    def _clearly_better_in(self, fit: Fit) -> str | None:
        """Where the error cannot tell, a finer metric decides, unless the user has named one.

        That is the log loss; or the absolute error, which outliers blur less, but only at no cost
        in the MSE, as it favours the median.
        """
        low, gain, high = self._gain(fit, self.metric)
        if low > 0:
            return self.metric
        finer = {"error_rate": "log_loss", "mse": "mae"}.get(self.metric)
        if self.fitter.judge.asked or finer is None or (gain if finer == "mae" else high) < 0:
            return None
        return finer if self._gain(fit, finer)[0] > 0 else None

    def _is_ahead(self, fit: Fit) -> bool:
        return any(self._gain(fit, metric)[1] > 0 for metric in (self.metric, self._smooth_metric))

    @property
    def _smooth_metric(self) -> str:
        plain = self.fitter.judge.plain_error
        return "log_loss" if plain == "error_rate" else plain

    def _gain(self, fit: Fit, metric: str) -> tuple[float, float, float]:
        """Over the best so far, between the ends of its interval."""
        gain, se = gain_over(self.best.outcome.terms, fit.outcome.terms, metric, self.rows)
        low, high = intervals.around(gain, se, self.rows.units)
        return low, gain, high

    def _hold_out(self, rows: Rows) -> None:
        self.fitter = replace(self.fitter, sample=replace(self.fitter.sample, rows=rows))

    def _best_prepared(self, loss: losses.Loss) -> Fit:
        """A wild cell may be an error, or the long tail of a column that is truly linear."""
        tried = [self._prepared(loss, clips_wild=True)]
        if self.ranges is not None and self.ranges.wild.any():
            tried.append(self._prepared(loss, clips_wild=False))
            clipped, raw = (fit.outcome.metrics[self._smooth_metric] for fit, *_ in tried)
            clips = not clipped - raw > _WORTH_NOT_CLIPPING * abs(clipped)
            self.notes.append(self.ranges.note(self.inputs, clips))
            tried.pop(clips)
        fit, self.fitter, self.penalties = tried[0]
        return fit

    def _prepared(
        self, loss: losses.Loss, clips_wild: bool
    ) -> tuple[Fit, Fitter, dict[str, float]]:
        steps, layer, clips = replace(self.fitter.steps, layer=None), self.fitter.steps.layer, False
        if self.ranges is not None:
            low, high = self.ranges.loose(clips_wild)
            steps = replace(steps, low=low, high=high)
            clips = clips_wild and bool(self.ranges.wild.any())
        if self.scaling:
            steps = standardised(steps, self.inputs, self.rows, self.scaling == "columns")
        even = replace(self.fitter, steps=replace(steps, layer=layer), clips=clips)
        penalties: dict[str, float] = {}
        if self.scaling == "columns" and layer is None:
            with stage("Weighing the kinds of columns"):
                targets = self.fitter.sample.targets
                steps, penalties = penalised_by_block(steps, self.inputs, targets, self.rows)
        if not penalties:
            return even.fit(loss), even, {}
        by_block = replace(even, steps=steps)
        tried = [(by_block.fit(loss), by_block, penalties)]
        if self.rows.groups is not None:  # The evidence would favour a block that names the group.
            tried.append((even.fit(loss), even, {}))
        return min(tried, key=lambda entry: entry[0].outcome.metrics[self._smooth_metric])

    def _allowing_for_a_series(self, fit: Fit, loss: losses.Loss) -> Fit:
        targets, predicted = self.fitter.sample.targets, fit.held_out.scores
        if targets.classes is None:
            predicted = fit.head._predictions(predicted)
        if (correlation := dependence.serial_correlation(predicted, targets, self.rows)) is None:
            return fit
        if self.ordered is not None:
            self.cautions.append(dependence.series_caution(correlation))
            return fit
        self._hold_out(dependence.in_blocks(self.rows, targets, correlation, self.notes))
        return self.fitter.fit(loss)
