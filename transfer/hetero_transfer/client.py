"""The guest's end of a gRPC connection. The guest always dials."""

import threading

import grpc

from hetero_transfer.channel import PATIENCE, Channel
from hetero_transfer.stream import METHOD, SERVICE, Stream, heartbeat_options
from hetero_transfer.wire_pb2 import Frame


class Client:
    def __init__(self, socket: str, timeout: float = 30, patience: float = PATIENCE) -> None:
        """A dead or frozen host is noticed within `timeout` seconds."""
        options = [
            *heartbeat_options(timeout),
            ("grpc.enable_http_proxy", 0),
            ("grpc.enable_retries", 0),  # they would keep copies of what we send
            ("grpc.use_local_subchannel_pool", 1),
        ]
        self._connection = grpc.insecure_channel(f"unix:{socket}", options)
        self._patience = patience

    def open(self, peer: str) -> Channel:
        stream = Stream()
        channel = Channel(stream, "guest", peer, self._patience)
        call = self._connection.stream_stream(
            f"/{SERVICE}/{METHOD}", Frame.SerializeToString, Frame.FromString
        )(stream.outgoing())
        stream.cancel = call.cancel
        threading.Thread(target=stream.pump, args=(call, channel), daemon=True).start()
        return channel

    def close(self) -> None:
        self._connection.close()
