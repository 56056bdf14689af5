"""The host's end of gRPC connections: one thread per job."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc

from hetero_transfer.channel import PATIENCE, Channel
from hetero_transfer.stream import METHOD, SERVICE, Stream, heartbeat_options
from hetero_transfer.wire_pb2 import Frame

_MOST_CALLS = 64


class Server:
    def __init__(
        self,
        socket: str,
        run_job: Callable[[Channel], None],
        timeout: float = 30,
        patience: float = PATIENCE,
    ) -> None:
        self._run_job, self._patience = run_job, patience
        handler = grpc.stream_stream_rpc_method_handler(
            self._call, Frame.FromString, Frame.SerializeToString
        )
        self._server = grpc.server(
            ThreadPoolExecutor(_MOST_CALLS),
            [grpc.method_handlers_generic_handler(SERVICE, {METHOD: handler})],
            options=[*heartbeat_options(timeout), ("grpc.so_reuseport", 0)],
            maximum_concurrent_rpcs=_MOST_CALLS,
        )
        self._server.add_insecure_port(f"unix:{socket}")
        self._server.start()

    def _call(self, incoming: Iterator[Frame], context: grpc.ServicerContext) -> Iterator[Frame]:
        stream = Stream()
        channel = Channel(stream, "host", "guest", self._patience)
        context.add_callback(lambda: channel.lose("was lost: the connection closed"))
        threading.Thread(target=stream.pump, args=(incoming, channel), daemon=True).start()
        threading.Thread(target=self._serve, args=(channel,), daemon=True).start()
        return stream.outgoing()

    def _serve(self, channel: Channel) -> None:
        try:
            self._run_job(channel)
        finally:
            channel.close()

    def stop(self) -> None:
        self._server.stop(grace=0.5).wait()
