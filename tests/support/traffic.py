"""Steady calls from several threads, for showing that none fails while something is changed."""

import contextlib
import http.client
import threading

from harness import wait_until


class Traffic(contextlib.AbstractContextManager):
    """Posts `body` to a bridge's port. Half of the threads keep their connection while the server lets them."""

    def __init__(self, port, path, body, threads=4):
        self.port, self.request = port, ("POST", path, body)
        self.passed, self.failures, self.stopping = [0] * threads, [], threading.Event()
        self.threads = [threading.Thread(target=self.call, args=(number,)) for number in range(threads)]
        for thread in self.threads:
            thread.start()

    def call(self, number):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        while not self.stopping.wait(0.01):
            try:
                connection.request(*self.request)
                reply = connection.getresponse()
                text = reply.read()
                if reply.status == 200 and b"cannot reach" not in text:
                    self.passed[number] += 1
                else:
                    self.failures.append(text)
            except (OSError, http.client.HTTPException) as error:
                self.failures.append(repr(error))
                connection.close()
            if number % 2:
                connection.close()
        connection.close()

    def flows(self):
        """Waits for a few more calls from every thread, and says whether none has ever failed."""
        goals = [count + 3 for count in self.passed]
        wait_until(lambda: self.failures or all(map(int.__ge__, self.passed, goals)))
        return not self.failures

    def __exit__(self, *_):
        self.stopping.set()
        for thread in self.threads:
            thread.join()
