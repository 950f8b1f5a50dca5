"""Two network namespaces joined by one link, which can delay, lose and cut traffic."""

import contextlib
import os
import subprocess

from harness import wait_until

# Reserved for documentation. Neither namespace has a route to anywhere else.
ADDRESSES = {"client": "192.0.2.1", "server": "192.0.2.2"}
RULES = """
flush ruleset
table inet faults {{ chain input {{ type filter hook input priority 0; {rule}
}}
}}
"""


class Network:
    def __init__(self, stack):
        self.stack = stack
        self.names = {side: f"benchlua-{os.getpid()}-{side}" for side in ADDRESSES}
        for name in self.names.values():
            subprocess.run(["ip", "netns", "add", name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", name], check=True)

    def inside(self, side):
        """The words that run a command on that side."""
        return ["ip", "netns", "exec", self.names[side]]

    def ip(self, side, words):
        subprocess.run(["ip", "-n", self.names[side], *words.split()], check=True)

    def start(self, *command):
        process = subprocess.Popen(
            [*self.inside("client"), *command], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)

    def has_carrier(self, device):
        return b"LOWER_UP" in subprocess.check_output(
            ["ip", "-n", self.names["client"], "link", "show", device]
        )

    def join_through_filter(self, delay_ms, folder):
        """Delays in user space, since not every kernel has netem."""
        for device in ADDRESSES:
            self.ip("client", f"tuntap add {device} mode tap")
            self.ip("client", f"link set {device} up")
        hub = folder / "hub"
        self.start("vde_switch", "--hub", "--tap", "client", "--sock", hub)
        wait_until((hub / "ctl").exists)
        self.start("wirefilter", "-v", f"{hub}:tap://server", "-d", str(delay_ms))
        wait_until(lambda: self.has_carrier("server"))

    def join(self, delay_ms, folder):
        if delay_ms:
            self.join_through_filter(delay_ms, folder)
        else:
            self.ip("client", "link add client type veth peer name server")
        self.ip("client", f"link set server netns {self.names['server']}")
        for side, address in ADDRESSES.items():
            self.ip(side, f"address add {address}/24 dev {side}")
            self.ip(side, f"link set {side} up")

    def drop(self, percent):
        """From now on, each side loses this share of what reaches it. 100 is a partition."""
        rule = f"numgen random mod 100 le {percent - 1} drop" if percent else ""
        for side in ADDRESSES:
            subprocess.run(
                [*self.inside(side), "nft", "-f", "-"], input=RULES.format(rule=rule).encode(), check=True
            )


@contextlib.contextmanager
def network(folder, delay_ms=0):
    """`delay_ms` applies in each direction."""
    with contextlib.ExitStack() as stack:
        made = Network(stack)
        made.join(delay_ms, folder)
        yield made
