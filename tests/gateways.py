"""What stands between two companies: an HTTP proxy, and a balancer that routes by server name."""

import base64
import contextlib
import socket
import socketserver
import ssl
import threading


class Gateway(socketserver.ThreadingTCPServer):
    """Listens on loopback, and carries each connection to the loopback port that `route` gives."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self.asked = []
        self.carried = bytearray()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def finish_request(self, near, address):
        with contextlib.suppress(OSError):
            far = self.route(near)
            if far is None:
                return
            with far:
                replies = threading.Thread(target=self._carry, args=(far, near), daemon=True)
                replies.start()
                self._carry(near, far)
                replies.join()

    def _carry(self, source, target):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.carried += data
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_WR)


class ConnectProxy(Gateway):
    """Knows `targets`, by NAME:PORT. With `credentials`, as USER:PASSWORD, it asks for them."""

    def __init__(self, targets, credentials=None):
        self.targets = targets
        self._token = credentials and base64.b64encode(credentials.encode()).decode()
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"

    def route(self, near):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := near.recv(1)):
            head += byte
        request, *lines = head.decode().strip().split("\r\n")
        target = request.split()[1]
        self.asked.append(target)
        headers = {name.lower(): value.strip() for name, value in (x.split(":", 1) for x in lines)}
        far = None
        if self._token and headers.get("proxy-authorization") != f"Basic {self._token}":
            status = 407
        elif target not in self.targets:
            status = 403
        else:
            try:
                far = socket.create_connection(("127.0.0.1", self.targets[target]))
                status = 200
            except OSError:
                status = 502
        near.sendall(f"HTTP/1.1 {status} Whatever\r\n\r\n".encode())
        return far


class NameRouter(Gateway):
    """Passes TLS through to the port that `ports` has for the server name in the ClientHello."""

    def __init__(self, ports):
        self._ports = ports
        super().__init__()

    def route(self, near):
        hello = near.recv(5, socket.MSG_WAITALL)
        hello += near.recv(int.from_bytes(hello[3:]), socket.MSG_WAITALL)
        names = []
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.sni_callback = lambda connection, name, context: names.append(name)
        incoming = ssl.MemoryBIO()
        incoming.write(hello)
        with contextlib.suppress(ssl.SSLError):  # it has no certificate to go on with
            context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
        self.asked += names
        if not names or names[0] not in self._ports:
            return None
        far = socket.create_connection(("127.0.0.1", self._ports[names[0]]))
        far.sendall(hello)
        return far
