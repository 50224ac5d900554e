"""The topics that show what the model thinks. The controller's I/O process publishes them."""

from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Float64, Float64MultiArray, MultiArrayDimension

from planet_ros.config.interfaces import EXPECTED_RETURN, IMAGINATION, PLAN
from planet_ros.control.plan_buffer import SharedPlanBuffer
from planet_ros.nodes.base import image_message

TYPES = {IMAGINATION: Image, PLAN: Float64MultiArray, EXPECTED_RETURN: Float64}


class PlanTopics:
    def __init__(self, node: Node, buffer: SharedPlanBuffer, topics: dict[str, str]) -> None:
        self.buffer, self.seen = buffer, buffer.fields.copy()
        # Reliable, which suits every viewer's default.
        self.pictures, self.plans, self.returns = (
            node.create_publisher(kind, topics[name], 1) for name, kind in TYPES.items()
        )

    def poll(self) -> bool:
        """Publish what is new on the buffer. Returns whether anyone is watching."""
        fields, before = self.buffer.fields, self.seen
        pictures, *others = (
            each.get_subscription_count() for each in (self.pictures, self.plans, self.returns)
        )
        fields["wants_picture"], fields["wants_plan"] = pictures, any(others)
        if fields["plan_stamp"] != before["plan_stamp"]:
            with self.buffer.turn() as ours:
                self.seen = fields.copy() if ours else before
        if (stamp := self.seen["picture_stamp"]) != before["picture_stamp"]:
            self.pictures.publish(image_message(self.seen["picture"], int(stamp)))
        if self.seen["plan_stamp"] != before["plan_stamp"]:
            plan = self.seen["plan"]
            message = Float64MultiArray(data=plan.ravel().tolist())
            message.layout.dim = [
                MultiArrayDimension(label="step", size=len(plan), stride=plan.size),
                MultiArrayDimension(label="field", size=plan.shape[1], stride=plan.shape[1]),
            ]
            self.plans.publish(message)
            self.returns.publish(Float64(data=float(self.seen["expected_return"])))
        return bool(pictures or any(others))
