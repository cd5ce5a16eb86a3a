"""Made-up trainers that know their true checkpoints, and so which of their points count."""

import itertools
import json
import random
from dataclasses import dataclass, field


@dataclass
class Habits:
    """What a trainer logs. The same code runs in every attempt."""

    loss_every: int
    eval_every: int
    checkpoint_every: int
    eval_lag: int
    """So many steps pass before an evaluation's result is there."""
    evaluates_first: bool
    """Whether an evaluation is logged before the loss of its step."""
    constants: tuple
    episodes: str | None
    """Whether their counter `restarts` with each process or is `restored`."""
    episodes_a_step: float
    has_tokens: bool
    has_system: bool
    evaluates_older: bool

    @classmethod
    def drawn(cls, chance):
        every = chance.choice([1, 1, 2, 5, 10])
        return cls(
            loss_every=every,
            eval_every=chance.choice([20, 50]),
            checkpoint_every=chance.choice([30, 50]),
            eval_lag=chance.choice([0, 0, 0, 7]),
            evaluates_first=chance.random() < 0.3,
            constants=chance.choice([(), ("params",), ("lr",), ("params", "lr")]),
            episodes=chance.choice([None, None, "restarts", "restored"]),
            episodes_a_step=chance.choice([1.5, 3]) / every,
            has_tokens=chance.random() < 0.3,
            has_system=chance.random() < 0.3,
            evaluates_older=chance.random() < 0.2,
        )


@dataclass
class Checkpoint:
    step: int = 0
    episodes: int = 0
    points: frozenset = frozenset()
    """The values of the points that led to it."""


@dataclass
class Project:
    """A run's attempts. Every value is unique, but for the constants."""

    chance: random.Random
    habits: Habits
    attempts: list = field(default_factory=list)
    """Each is its rows, as (step, values), and whether it is an addition."""
    checkpoints: list = field(default_factory=lambda: [Checkpoint()])
    valid: set = field(default_factory=set)
    """The values of the points that must be shown."""
    stale: set = field(default_factory=set)
    """The values of the points that came after a checkpoint which a later attempt went on from."""
    resumed_at: int = 0
    replayed: int = 0
    """How many of the attempts a test has logged."""
    late: dict = field(default_factory=dict)
    """The values of the evaluations, with their steps."""
    _serials: itertools.count = field(default_factory=lambda: itertools.count(10))

    @classmethod
    def drawn(cls, seed):
        chance = random.Random(seed)
        return cls(chance, Habits.drawn(chance))

    def live(self):
        """Make some attempts and additions. After each attempt, yield how many steps it took."""
        for _ in range(self.chance.randint(2, 6)):
            steps = self.chance.choice([0, 1, 3, 12, 40, 90, 160, 160])
            goes_back = self.chance.random() >= 0.8 and len(self.checkpoints) > 1
            checkpoint = self.chance.choice([0, -2]) if goes_back else -1
            # An attempt that is killed at once cannot show that it went back further than the last one.
            self.train(steps, checkpoint if steps >= 40 else -1)
            if self.chance.random() < 0.2:
                self.add_evaluations()
            yield steps

    def train(self, steps, checkpoint=-1):
        """Go on from a checkpoint, and be killed after so many steps."""
        self.checkpoints = self.checkpoints[: checkpoint + 1 or None]
        start = self.checkpoints[-1]
        rows = []
        self.attempts.append((rows, False))
        if self.habits.constants:
            rows.append((0, dict.fromkeys(self.habits.constants, 1)))
        earlier = self.valid
        self.valid = start.points | {value for value, step in self.late.items() if 0 < step <= start.step}
        self.valid = set(self.valid & earlier)
        self.stale |= earlier - self.valid
        self.resumed_at = start.step
        if self.habits.evaluates_older and start.step > self.habits.eval_every:
            self._evaluate(rows, self.habits.eval_every)
        counter = start.episodes if self.habits.episodes == "restored" else 0
        for step in range(start.step + 1, start.step + steps + 1):
            counter = self._take(rows, step, counter)
            if step % self.habits.checkpoint_every == 0:
                self.checkpoints.append(Checkpoint(step, counter, frozenset(self.valid)))

    def add_evaluations(self):
        rows = []
        self.attempts.append((rows, True))
        for checkpoint in self.checkpoints[1:]:
            self._evaluate(rows, checkpoint.step, "test")

    def write(self, folder):
        """The files that the attempts would leave, without the cost of a `Run` for each."""
        lines, attempts = b"", []
        for rows, is_addition in self.attempts:
            if is_addition:
                attempts[-1]["additions"].append({"status": "finished", "metrics_start": len(lines)})
            else:
                attempts.append({"status": "interrupted", "additions": []})
            for step, values in rows:
                lines += json.dumps({"_step": step, "_time": len(lines), **values}).encode() + b"\n"
            attempts[-1]["metrics_end"] = len(lines)
        folder.mkdir(exist_ok=True)
        (folder / "metrics.jsonl").write_bytes(lines)
        info = {"format": 3, **attempts[-1], "earlier_attempts": attempts[:-1]}
        (folder / "run_info.json").write_text(json.dumps(info))

    def _take(self, rows, step, counter):
        habits = self.habits
        is_due = step > habits.eval_lag and (step - habits.eval_lag) % habits.eval_every == 0
        is_due = is_due and step - habits.eval_lag > self.resumed_at
        if habits.episodes:
            for _ in range(int(habits.episodes_a_step + self.chance.random())):
                self._log(rows, counter, "return")
                counter += 1
        if is_due and habits.evaluates_first:
            self._evaluate(rows, step - habits.eval_lag)
        if step % habits.loss_every == 0:
            self._log(rows, step, "loss", "lr")
        if habits.has_tokens and step % 10 == 0:
            self._log(rows, step * 4096, "by_tokens")
        if is_due and not habits.evaluates_first:
            self._evaluate(rows, step - habits.eval_lag)
        if habits.has_system and self.chance.random() < 0.5:
            self._log(rows, step, "system/memory")
        return counter

    def _evaluate(self, rows, step, name="eval"):
        self._log(rows, step, name)
        self.late[rows[-1][1][name]] = step

    def _log(self, rows, step, *names):
        rows.append((step, {name: next(self._serials) for name in names}))
        self.valid.update(rows[-1][1].values())
