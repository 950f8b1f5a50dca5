"""A Slurm cluster of its own: a head and some nodes, each in a network namespace, on one bridge."""

import contextlib
import os
import subprocess
from pathlib import Path

from harness import BINARY, clean_environment, wait_until

HEAD_ADDRESS = "192.0.2.1"
CONFIGURATION = """
ClusterName=test
SlurmctldHost=head({head})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/head.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/head.log
SlurmdLogFile={folder}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
MessageTimeout=60
SlurmdParameters=config_overrides
NodeName=node[1-{count}] NodeAddr=192.0.2.[11-{last}] CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Cluster:
    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder
        path = f"{Path(BINARY).parent}:{os.environ['PATH']}"
        self.environment = clean_environment(folder, {"SLURM_CONF": folder / "slurm.conf", "PATH": path})

    def namespace(self, host):
        return f"benchlua-{os.getpid()}-{host}"

    def ip(self, host, *commands):
        for words in commands:
            subprocess.run(["ip", "-n", self.namespace(host), *words.split()], check=True)

    def add_host(self, host, address):
        subprocess.run(["ip", "netns", "add", self.namespace(host)], check=True)
        self.stack.callback(subprocess.run, ["ip", "netns", "delete", self.namespace(host)], check=True)
        if host == "head":
            self.ip(host, "link add eth0 type bridge")
        else:
            link = f"link add {host} type veth peer name eth0 netns {self.namespace(host)}"
            self.ip("head", link, f"link set {host} master eth0 up")
        self.ip(host, f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up")

    def start(self, host, *command):
        """Runs it on that host, under the host's name, until the cluster ends."""
        inside = ["ip", "netns", "exec", self.namespace(host), "unshare", "--uts"]
        process = subprocess.Popen(
            [*inside, "sh", "-c", 'hostname "$0" && exec "$@"', host, *map(str, command)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.terminate)
        return process

    def ask(self, *command):
        return self.start("head", *command).communicate(timeout=120)[0]

    def boot(self, count):
        folder, nodes = self.folder, [f"node{number}" for number in range(1, count + 1)]
        text = CONFIGURATION.format(folder=folder, head=HEAD_ADDRESS, count=count, last=10 + count)
        (folder / "slurm.conf").write_text(text)
        # No cgroups are used, and this is the plugin that does not insist on them at its start.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        self.add_host("head", HEAD_ADDRESS)
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed", "log")]
        # Forced, since it wants a socket that every user can reach, and the test's folder is private.
        self.start("head", "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        self.start("head", "slurmctld", "-D")
        for number, node in enumerate(nodes, 11):
            self.add_host(node, f"192.0.2.{number}")
            (folder / f"spool-{node}").mkdir()
            self.start(node, "slurmd", "-D", "-N", node)
        wait_until(lambda: self.ask("sinfo", "--noheader", "--format=%D %t").strip() == f"{count} idle")
        self.stack.callback(self.ask, "scancel", "--partition=all")


@contextlib.contextmanager
def cluster(folder, nodes):
    with contextlib.ExitStack() as stack:
        made = Cluster(stack, folder)
        made.boot(nodes)
        yield made
