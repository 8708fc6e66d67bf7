"""A server with a protocol of its own: each line adds one, and gets the total."""
import itertools
import os
import socketserver

totals = itertools.count(1)


class Counter(socketserver.StreamRequestHandler):
    def handle(self):
        for _ in self.rfile:
            self.wfile.write(b"%d\n" % next(totals))


socketserver.TCPServer(("127.0.0.1", int(os.environ["PORT"])), Counter).serve_forever()
