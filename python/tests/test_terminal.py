"""What the command does for a person at a terminal, and not for a pipe."""

import os
import pty
import signal
import subprocess
import sys

TILERY = [sys.executable, "-m", "tilery"]
FOREVER = "func.func @main() {\n  cf.br ^again\n^again:\n  cf.br ^again\n}"


def on_terminal(arguments, until, **variables):
    """What standard error shows up to the text `until`, and the exit status after Ctrl-C."""
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    with subprocess.Popen([*TILERY, *arguments], stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while until not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
    os.close(screen)
    return shown, process.returncode


def test_errors_are_coloured_only_on_a_terminal():
    for arguments in [["run", "missing.mlir"], ["opt", "missing.mlir"], ["opt", __file__]]:
        assert b"\x1b[31merror:" in on_terminal(arguments, b"error:")[0]
        assert b"\x1b" not in on_terminal(arguments, b"error:", NO_COLOR="1")[0]
        assert b"\x1b" not in subprocess.run([*TILERY, *arguments], capture_output=True).stderr


def test_a_long_run_shows_progress_and_stops_on_ctrl_c(tmp_path):
    (tmp_path / "forever.mlir").write_text(FOREVER)
    shown, status = on_terminal(["run", tmp_path / "forever.mlir"], b"Running [")
    assert shown.startswith(b"\r") and status == -signal.SIGINT


def test_bash_completes_passes():
    script = subprocess.run([*TILERY, "completions", "bash"], capture_output=True, check=True).stdout
    ask = b'\nCOMP_WORDS=(tilery opt --canon); COMP_CWORD=2; _tilery tilery --canon opt; echo "${COMPREPLY[@]}"'
    assert subprocess.run("bash", input=script + ask, capture_output=True).stdout == b"--canonicalize\n"
