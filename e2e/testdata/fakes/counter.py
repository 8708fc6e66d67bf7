"""A server with a protocol of its own: each line adds one, and gets the total."""
import itertools
import os
import socketserver

totals = itertools.count(1)


class Counter(socketserver.StreamRequestHandler):
    def handle(self):
        for _ in self.rfile:
            total = next(totals)
            if str(total) == os.environ.get("EXIT_AT"):
                os._exit(1)
            self.wfile.write(b"%d\n" % total)


socketserver.TCPServer(("127.0.0.1", int(os.environ["PORT"])), Counter).serve_forever()
