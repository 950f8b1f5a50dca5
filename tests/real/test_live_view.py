"""The live view on a real terminal emulator, tmux."""

import shlex
import subprocess
import tempfile

import pytest
from harness import BINARY, clean_environment, wait_until

SCENARIO = """return bl.scenario({ dataset = bl.datasets.random({ input_tokens = 20, output_tokens = 20 }),
  load = { rate = 50, duration = "2m" } })"""
FAULTS = "--mock --mock-option fault=429=0.1 --mock-option fault-skip=1"


@pytest.fixture
def terminal(scenario, tmp_path):
    """Starts a run in a tmux of its own, and gives a function for tmux's commands."""
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short

        def start(**variables):
            env = clean_environment(
                tmp_path, {"CI": None, "NO_COLOR": None, "LC_ALL": "C.UTF-8", **variables}
            )

            def tmux(*words):
                command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket", *words]
                return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

            run = f"{shlex.quote(BINARY)} run {scenario(SCENARIO).name} {FAULTS}"
            tmux("new-session", "-d", "-x", "80", "-y", "60", f"trap : INT; {run}; echo exit $?; sleep 300")
            wait_until(lambda: "on purpose" in tmux("capture-pane", "-p"))
            return tmux

        yield start
        subprocess.run(["tmux", "-S", f"{folder}/socket", "kill-server"], check=False)


def test_it_fits_survives_a_resize_and_leaves_the_terminal_as_it_was(terminal):
    tmux = terminal()

    def one_panel(columns):
        text = tmux("capture-pane", "-p", "-J", "-S", "-")
        panel = [line.rstrip() for line in text.splitlines() if not line.startswith("tokenizer")]
        return text.count("TTFT") == 1 and max(map(len, panel)) < columns

    for columns in (80, 50, 100):
        tmux("resize-window", "-x", str(columns))
        wait_until(lambda columns=columns: one_panel(min(columns, 80)))
    assert "\x1b[" in tmux("capture-pane", "-p", "-e")
    tmux("send-keys", "C-c")
    wait_until(lambda: "exit 130" in tmux("capture-pane", "-p"))
    screen = tmux("capture-pane", "-p", "-S", "-")
    assert "PARTIAL" in screen and "TTFT" not in screen
    assert tmux("display", "-p", "#{cursor_flag} #{wrap_flag} #{alternate_on}").split() == ["1", "1", "0"]


def test_no_color(terminal):
    assert "\x1b[" not in terminal(NO_COLOR="1")("capture-pane", "-p", "-e")
