"""A real SLURM of one node, on loopback, from Debian's packages unpacked into a private folder.

It checks nobody's identity, so it must listen on nothing else. It needs no munge, cgroups or systemd.
"""

import contextlib
import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.processes import wait_until

PACKAGES = ("slurmctld", "slurmd", "slurm-client")


def unpack(root):
    """Fetch the packages, and whatever they need that this machine lacks. Nothing is installed."""
    if root.exists():
        return
    if not shutil.which("apt-get"):
        raise RuntimeError("the SLURM tests need Debian's or Ubuntu's apt-get")
    draft = root.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    for name in ("lists/partial", "cache/archives/partial", "debs"):
        (draft / name).mkdir(parents=True)
    # With lists of its own, apt-get needs no privileges and changes nothing on the machine.
    settings = {
        "Dir::State::Lists": draft / "lists",
        "Dir::Cache": draft / "cache",
        "APT::Sandbox::User": getpass.getuser(),
    }
    apt = ["apt-get", "--quiet", *(f"--option={name}={value}" for name, value in settings.items())]
    output(*apt, "update")
    plan = output(
        *apt,
        "install",
        "--simulate",
        "--reinstall",
        "--no-install-recommends",
        *PACKAGES,
        "slurm-wlm-basic-plugins",
    )
    needed = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]
    output(*apt, "download", *needed, cwd=draft / "debs")
    for package in (draft / "debs").iterdir():
        output("dpkg", "--extract", package, draft / "root")
    (draft / "root").rename(root)
    shutil.rmtree(draft)


@contextlib.contextmanager
def running(folder, tracker):
    """Start the daemons, and yield the variables with which SLURM's commands reach them.

    Like SLURM's default, the process `tracker` `pgid` does not signal a job's workers. `linuxproc` does.
    """
    for host in ("localhost", socket.gethostname()):
        addresses = {info[4][0] for info in socket.getaddrinfo(host, None, socket.AF_INET)}
        if not all(ipaddress.ip_address(address).is_loopback for address in addresses):
            raise RuntimeError(f"{host} resolves to {addresses}, but SLURM must be on loopback")
    root = Path(sys.prefix, "slurm")
    unpack(root)
    libraries = root / "usr/lib" / sysconfig.get_config_var("MULTIARCH")
    (folder / "slurm.conf").write_text(_settings(folder, libraries / "slurm-wlm", tracker))
    earlier = os.environ.get("LD_LIBRARY_PATH", "")
    variables = {
        "SLURM_CONF": str(folder / "slurm.conf"),
        "PATH": f"{root}/usr/bin:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": f"{libraries}:{libraries}/slurm-wlm:{earlier}".rstrip(":"),
    }
    environment = os.environ | variables
    controller, node, step = (
        next(root.glob(f"usr/sbin/{name}*")) for name in ("slurmctld", "slurmd", "slurmstepd")
    )
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(open(folder / "daemons.log", "w"))
        for command in ([controller, "-D"], [node, "-D", "-N", "localhost", "-d", step]):
            daemon = stack.enter_context(subprocess.Popen(command, env=environment, stdout=log, stderr=log))
            stack.callback(daemon.terminate)
        state = ["sinfo", "--noheader", "--partition=low", "--format=%T"]
        wait_until(
            lambda: (
                subprocess.run(state, env=environment, capture_output=True, check=False).stdout == b"idle\n"
            ),
            seconds=60,
        )
        yield variables


def _settings(folder, plugins, tracker):
    """Two CPUs, whatever the machine has. A job in the partition `high` preempts those in the others."""
    return f"""
        ClusterName=test
        SlurmctldHost=localhost
        SlurmctldPort={_free_port()}
        SlurmdPort={_free_port()}
        SlurmUser={getpass.getuser()}
        SlurmdUser={getpass.getuser()}
        AuthType=auth/none
        CredType=cred/none
        AuthInfo=cred_expire=5
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        PluginDir={plugins}
        ProctrackType=proctrack/{tracker}
        StateSaveLocation={folder}
        SlurmdSpoolDir={folder}
        SlurmctldPidFile={folder}/controller.pid
        SlurmdPidFile={folder}/node.pid
        SlurmdParameters=config_overrides
        SelectType=select/cons_tres
        SelectTypeParameters=CR_CPU
        SchedulerParameters=sched_interval=1,batch_sched_delay=0
        PreemptType=preempt/partition_prio
        PreemptMode=REQUEUE
        JobRequeue=0
        KillWait=10
        NodeName=localhost CPUs=2
        PartitionName=low Nodes=ALL Default=YES
        PartitionName=grace Nodes=ALL GraceTime=300
        PartitionName=high Nodes=ALL PriorityTier=2
    """


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def output(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout
