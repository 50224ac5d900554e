"""The limiter's bounds in a plan, so that no plan counts on a motion that will be clipped."""

from torch import Tensor


class ActionLimits:
    """Follows the command along one set of candidates, a step at a time.

    `table` is `(4, action)`, in the units of actions: the command now, its least and greatest
    values, and its most change per step. With `positions`, actions add up to the command.
    """

    def __init__(self, table: Tensor, positions: bool) -> None:
        self.command, self.low, self.high, self.change = table
        self.positions = positions

    def span(self) -> tuple[Tensor, Tensor]:
        """The least and the greatest action at any step."""
        return (-self.change, self.change) if self.positions else (self.low, self.high)

    def clip_(self, actions: Tensor) -> None:
        """Move the next step's `(candidate, action)` to the nearest that would pass."""
        before = self.command
        if self.positions:
            actions.clamp_(-self.change, self.change).clamp_(self.low - before, self.high - before)
            self.command = before + actions
        else:
            actions.clamp_(before - self.change, before + self.change).clamp_(self.low, self.high)
            self.command = actions
