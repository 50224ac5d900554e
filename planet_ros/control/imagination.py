"""Shows what the model thinks, in time that control can spare."""

import math
import time

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from planet_ros.config import Config
from planet_ros.control.pipeline import ControlPipeline
from planet_ros.control.plan_buffer import SharedPlanBuffer
from planet_ros.model.rssm import State
from planet_ros.model.world import WorldModel
from planet_ros.robot.frames import shrink
from planet_ros.robot.records import CommandSource

FUTURES = 6  # imagined frames, at most
LEAST_SECONDS = 0.06  # from one showing to the next
MARGIN = 4  # a picture is drawn if the time at hand is this many times its quickest
LABEL, GAP = 14, 2  # pixels


class Imagination:
    """`show` runs on the thread that plans. With no subscriber it reads two flags."""

    def __init__(self, config: Config, pipeline: ControlPipeline) -> None:
        self.pipeline = pipeline
        horizon = config.planner.horizon
        self.steps = np.linspace(0, horizon, min(horizon, FUTURES) + 1).round().astype(int)
        labels = ["camera", "model", *(f"+{step / config.rate:.2f}s" for step in self.steps[1:])]
        rows, width, _ = config.frame_shape
        height, column = LABEL + rows, width + GAP
        self.buffer = SharedPlanBuffer(
            [horizon, config.action_size], [height, column * len(labels), 3]
        )
        picture = self.buffer.fields["picture"]
        for index, label in enumerate(labels):
            place = (index * column + 2, LABEL - 3)
            cv2.putText(picture, label, place, cv2.FONT_HERSHEY_PLAIN, 0.9, (255, 255, 255))
        self.cells = picture.reshape(height, -1, column, 3)[LABEL:, :, :width].swapaxes(0, 1)
        self.due = 0.0
        self.problem = ""
        # A first run compiles oneDNN's kernels, so a second one gives the cost.
        self.cost, model = math.inf, WorldModel(config)
        for _ in range(2):
            self._imagine(model, model.rssm.initial(1), torch.zeros(horizon, config.action_size))

    def show(self, spare: float = math.inf) -> None:
        """`spare` is the seconds until the next plan must begin."""
        fields, policy = self.buffer.fields, self.pipeline.policy
        if not fields["wants_plan"] and not fields["wants_picture"]:
            self.problem = ""
            return
        agent, step, now = policy.agent, self.pipeline.step, time.monotonic()
        if not (agent and step and (plan := agent.last_plan)) or now < self.due or spare <= 0:
            return
        if step.source not in (
            CommandSource.PLANNED,
            CommandSource.HURRIED,
            CommandSource.SHADOW,
        ):  # so the plan is an old one
            return
        with self.buffer.turn() as ours:
            if not ours:
                return
            self.due = now + LEAST_SECONDS
            fields["plan"] = agent.scale.to_motion(plan.actions.numpy())
            fields["expected_return"], fields["plan_stamp"] = (
                agent.expected_return(plan),
                step.stamp,
            )
            cramped = bool(fields["wants_picture"]) and spare < MARGIN * self.cost
            self.problem = ""
            if cramped:
                self.problem = (
                    f"no time between ticks to draw the imagination, which needs "
                    f"{1e3 * MARGIN * self.cost:.0f} ms; lower control.budget"
                )
            elif fields["wants_picture"]:
                futures = self._imagine(agent.model, agent.state, plan.actions)
                frames = (policy.history[-1][0].frame, *futures)
                # The buffer is square if the controller started before there was a model.
                self.cells[:] = [shrink(each, self.cells.shape[1:3]) for each in frames]
                fields["picture_stamp"] = step.stamp

    @torch.inference_mode()
    def _imagine(self, model: WorldModel, state: State, actions: Tensor) -> NDArray[np.uint8]:
        began = time.monotonic()
        future = model.rssm.imagine(state, actions[:, None])[0].features
        frames = model.picture(torch.cat([state.features[None], future])[self.steps])
        self.cost = min(self.cost, time.monotonic() - began)
        return frames[:, 0].numpy()

    def close(self) -> None:
        self.buffer.close()
