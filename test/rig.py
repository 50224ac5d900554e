"""Real nodes in real processes, and a node of the test's own to talk to them."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from planet_ros.nodes.base import LATCHED, LOSSLESS, bytes_message

PATIENCE = float(os.environ.get("PLANET_TEST_PATIENCE", 90))  # seconds
needs_namespaces = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("ip"), reason="making namespaces needs root and `ip`"
)


def until(condition, seconds=PATIENCE):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "timed out"
        time.sleep(0.02)
    return result


class Launch:
    """A launcher in a process group of its own, as in a terminal."""

    def __init__(self, command, log):
        self.log, self.mark = log, uuid.uuid4().hex  # by which its processes are known
        with log.open("w") as file:
            self.process = subprocess.Popen(
                list(map(str, command)),
                stdout=file,
                stderr=file,
                start_new_session=True,
                env=os.environ | {"PLANET_TEST_LAUNCH": self.mark},
            )

    @classmethod
    def planet_run(cls, arguments, log):
        return cls([sys.executable, "-m", "planet_ros", "run", *arguments], log)

    @property
    def output(self):
        return self.log.read_text()

    def wait_for(self, words):
        until(lambda: words in self.output or self.process.poll() is not None)
        assert words in self.output, self.output

    def members(self):
        return [
            each
            for each in psutil.process_iter(["cmdline", "environ"])
            if (each.info["environ"] or {}).get("PLANET_TEST_LAUNCH") == self.mark
        ]

    def node(self, role):
        return until(lambda: [each for each in self.members() if role in each.info["cmdline"]])[0]

    def finish(self):
        """The exit status, after checking that it left no process and no traceback."""
        status = self.process.wait(120)
        assert not self.members()
        assert "Traceback" not in self.output, self.output
        assert "XMLPARSER" not in self.output, self.output
        return status

    def interrupt(self):
        os.killpg(self.process.pid, signal.SIGINT)
        return self.finish()

    def kill(self):
        print(self.output)
        self.process.kill()  # first, or it would start the others again
        for process in self.members():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


class Host:
    """Linux namespaces that stand in for another machine, or another disk."""

    def __init__(self, *namespaces):
        self.holder = subprocess.Popen(
            ["unshare", *namespaces, "sh", "-c", "echo && exec sleep infinity"],
            stdout=subprocess.PIPE,
        )
        self.holder.stdout.readline()
        self.prefix = ["nsenter", f"--target={self.holder.pid}", *namespaces, f"--wd={Path.cwd()}"]

    def run(self, *command):
        subprocess.run([*self.prefix, *map(str, command)], check=True)

    def planet_run(self, arguments, log, *environment):
        planet = ["env", *environment, sys.executable, "-m", "planet_ros", "run"]
        return Launch([*self.prefix, *planet, *arguments], log)

    def close(self):
        self.holder.kill()
        self.holder.communicate()


def options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


class Probe:
    def __init__(self):
        self.context = rclpy.Context()
        rclpy.init(context=self.context)
        self.node = rclpy.create_node("probe", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.clients = {}
        self.running = True
        self.thread = threading.Thread(target=self._spin)
        self.thread.start()

    def _spin(self):
        while self.running:
            self.executor.spin_once(timeout_sec=0.05)

    def listen(self, kind, topic, convert=lambda message: message, qos=LOSSLESS):
        heard = []
        self.node.create_subscription(kind, topic, lambda each: heard.append(convert(each)), qos)
        return heard

    def problems(self, topic="/diagnostics"):
        return self.listen(DiagnosticArray, topic, lambda message: message.status[0].message)

    def weights_sender(self, topic):
        publisher = self.node.create_publisher(UInt8MultiArray, topic, LATCHED)
        return lambda data: publisher.publish(bytes_message(data))

    def figures(self, node):
        """A node's newest diagnostic figures, kept up to date."""
        latest = defaultdict(str)

        def keep(message):
            if (status := message.status[0]).name == node:
                latest.update({each.key: each.value for each in status.values}, text=status.message)

        self.node.create_subscription(DiagnosticArray, "/diagnostics", keep, 100)
        return latest

    def call(self, kind, name, **request):
        if name not in self.clients:
            self.clients[name] = self.node.create_client(kind, name)
        assert self.clients[name].wait_for_service(60)
        answer = self.clients[name].call_async(kind.Request(**request))
        until(answer.done)
        return answer.result()

    def change_state(self, name, node="/controller"):
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
        return self.call(ChangeState, f"{node}/change_state", transition=transition).success

    def greet(self, node):
        """DDS can lose the first requests to a node that has just started."""
        client, asked = self.node.create_client(GetState, f"{node}/get_state"), []
        until(
            lambda: (
                asked.append(client.call_async(GetState.Request())) or any(a.done() for a in asked)
            )
        )

    def activate(self, node="/controller"):
        """It is refused until the controller has found its watchdog and its inputs."""
        self.greet(node)
        until(lambda: self.change_state("activate", node) or time.sleep(0.2))

    def trigger(self, name):
        return self.call(Trigger, f"/controller/{name}").success

    def refusal(self, words):
        """Waits until activation is refused with these words. It must never succeed."""

        self.greet("/controller")

        def refused():
            answer = self.call(Trigger, "/controller/activate")
            assert not answer.success
            return words in answer.message or time.sleep(0.2)

        until(refused)

    def set_parameter(self, name, value, node="/controller"):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        answer = self.call(SetParameters, f"{node}/set_parameters", parameters=parameters)
        return answer.results[0].successful

    def close(self):
        self.running = False
        self.thread.join()
        self.node.destroy_node()
        self.context.shutdown()
