"""How long the tagger trains when nobody says."""

PLANNED_EPOCHS = 16
LEAST_STEP_SIZE = 0.02  # as a share of --learningrate


class Plan:
    """A number of user turns to train on, over whose second half the step size falls."""

    def __init__(self, turns: int) -> None:
        self.turns, self.turns_done = turns, 0

    @property
    def is_done(self) -> bool:
        return self.turns_done >= self.turns

    @property
    def step_size(self) -> float:
        return max(LEAST_STEP_SIZE, min(1, 2 * (1 - self.turns_done / self.turns)))
