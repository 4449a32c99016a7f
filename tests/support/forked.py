"""Runs Python modules in processes that are forked from a server with the imports done.

A fresh Python spends most of a second on importing Scrapy, and the tests start hundreds of them.
"""

import atexit
import contextlib
import faulthandler
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import threading
from multiprocessing import connection

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preload"])
_POLLING = threading.Lock()  # An exit code can be read only once, and `start` reads those of all children.


def _main(module, arguments, cwd, env, outputs, prepare):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, os.getcwd())
    for descriptor, path in enumerate(outputs, 1):
        with open(path, "ab") as output:
            os.dup2(output.fileno(), descriptor)
    faulthandler.register(signal.SIGUSR1)
    if prepare:
        prepare()
    sys.argv = [module, *arguments]
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()  # multiprocessing would end the process without them.


class ForkedProcess:
    """Like `Popen` of `python -m module`. `outputs` are the paths for stdout and stderr.

    Variables that Python or a module reads when it is imported have no effect in `env`.
    """

    def __init__(self, module, arguments, cwd, env, outputs, prepare=None):
        self._process = _CONTEXT.Process(target=_main, args=(module, arguments, cwd, env, outputs, prepare))
        with _POLLING:
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        with _POLLING:
            return self._process.exitcode

    def wait(self, timeout=None):
        if self.poll() is None and not connection.wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired("the command", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
