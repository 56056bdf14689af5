"""One contract, for every transport."""

import queue
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hetero_transfer import PeerError, PeerUnavailable, memory_pair
from hetero_transfer.arrays import read_array, receive_rows, send_rows, write_array
from hetero_transfer.channel import Variable
from hetero_transfer.client import Client
from hetero_transfer.server import Server
from hetero_transfer.wire_pb2 import Abort, Array

DOWN, OTHER = Variable("down", "guest", Array), Variable("other", "guest", Array)
UP = Variable("up", "host", Array)


@pytest.fixture(params=["memory", "grpc"])
def open_job(request):
    if request.param == "memory":
        guest, host = memory_pair(patience=20)
        yield lambda: (guest.open("telco"), host.open("guest"))
        return
    channels, over = queue.Queue(), threading.Event()
    with tempfile.TemporaryDirectory() as folder:
        server = Server(f"{folder}/s", lambda channel, _: (channels.put(channel), over.wait()))
        client = Client(f"{folder}/s", patience=20)
        opened = []
        yield lambda: (opened.append(client.open("telco")) or opened[-1], channels.get(timeout=20))
        over.set()
        for channel in opened:
            channel.close()
        client.close()
        server.stop()


def test_messages_arrive_in_order_both_ways_and_are_counted(open_job):
    guest, host = open_job()
    for n in range(5):
        guest.send(DOWN, Array(shape=[n]), (n, 7))
    assert [host.receive(DOWN, (n, 7)).shape[0] for n in range(5)] == list(range(5))
    host.send(UP, Array())
    assert guest.receive(UP) == Array()
    assert guest.sent == host.received > host.sent == guest.received > 0


def test_jobs_on_one_connection_do_not_mix(open_job):
    jobs = [open_job(), open_job()]
    for n, (guest, _) in enumerate(jobs):
        guest.send(DOWN, Array(shape=[n]))
    assert [host.receive(DOWN).shape[0] for _, host in reversed(jobs)] == [1, 0]


def test_an_array_larger_than_grpcs_limit_arrives_whole(open_job):
    guest, host = open_job()
    array = np.random.default_rng(0).integers(256, size=(50_000, 512), dtype=np.uint8)
    with ThreadPoolExecutor() as threads:
        threads.submit(
            lambda: (guest.send(DOWN, write_array(array)), send_rows(guest, DOWN, array, ()))
        )
        message = host.receive(DOWN, extra_bytes=array.size)
        assert np.array_equal(read_array(host, message, np.uint8, (None, 512)), array)
        assert np.array_equal(
            np.concatenate(list(receive_rows(host, DOWN, len(array), 512, ()))), array
        )


def test_a_message_past_its_limit_is_refused(open_job):
    guest, host = open_job()
    guest.send(DOWN, Array(data=bytes(3 << 20)))
    with pytest.raises(PeerError, match="down is too long"):
        host.receive(DOWN)


@pytest.mark.parametrize(
    ("variable", "tag", "got"), [(OTHER, (1,), r"other\[1\]"), (DOWN, (2,), r"down\[2\]")]
)
def test_a_wrong_name_or_tag_says_what_was_expected(open_job, variable, tag, got):
    guest, host = open_job()
    guest.send(variable, Array(), tag)
    with pytest.raises(
        PeerError, match=rf"the guest broke the protocol: expected down\[1\], got {got}"
    ):
        host.receive(DOWN, (1,))


def test_a_wrong_direction_or_type_is_our_own_error(open_job):
    guest, _ = open_job()
    for call in (
        lambda: guest.send(UP, Array()),
        lambda: guest.receive(DOWN),
        lambda: guest.send(DOWN, Abort()),
    ):
        with pytest.raises(TypeError):
            call()


@pytest.mark.parametrize("side", [0, 1])
def test_an_abort_reaches_a_party_that_is_busy(open_job, side):
    ends, told = open_job(), queue.Queue()
    ends[1 - side].watch(told.put)
    ends[side].abort("data_error", "no good\x1b[2J", ValueError("private"))
    error = told.get(timeout=20)
    assert isinstance(error, PeerError)
    assert (error.code, error.problem) == ("data_error", "stopped the job: no good [2J")
    with pytest.raises(PeerError):
        ends[1 - side].receive([DOWN, UP][side])
    with pytest.raises(ValueError, match="private"):
        ends[side].receive([UP, DOWN][side])


def test_an_abort_frees_a_sender_that_waits_for_room(open_job):
    guest, host = open_job()
    with ThreadPoolExecutor() as threads:
        flood = threads.submit(
            lambda: [guest.send(DOWN, Array(data=bytes(1 << 20))) for _ in range(500)]
        )
        host.receive(DOWN)
        host.abort("interrupted", "enough", ValueError())
        assert "enough" in str(flood.exception(timeout=20))


def test_what_was_sent_before_closing_arrives_and_then_waiting_ends(open_job):
    guest, host = open_job()
    host.send(UP, Array(dtype="last"))
    host.close()
    assert guest.receive(UP).dtype == "last"
    with pytest.raises(PeerError, match="ended the job where we expected up"):
        guest.receive(UP)


def test_every_wait_has_a_deadline(open_job):
    guest, _ = open_job()
    guest.patience = 0.05
    with pytest.raises(PeerUnavailable, match="host telco did not send up"):
        guest.receive(UP)
    with pytest.raises(PeerUnavailable, match="did not take down"):
        for _ in range(2000):
            guest.send(DOWN, Array(data=bytes(1 << 20)))
    guest.abort("interrupted", "", ValueError())


@pytest.mark.parametrize(
    "message",
    [
        Array(dtype="|O", shape=[1, 2], data=bytes(16)),
        Array(dtype="|u1", shape=[2], data=bytes(2)),
        Array(dtype="|u1", shape=[1, 3], data=bytes(3)),
        Array(dtype="|u1", shape=[2**60, 2], data=b""),
        Array(dtype="|u1", shape=[1, 2], data=bytes(3)),
        Array(dtype="|u1", shape=[1, 2], data=b"\0\x09"),
    ],
)
def test_an_array_of_the_wrong_type_shape_size_or_range_is_refused(message):
    with pytest.raises(PeerError):
        read_array(memory_pair()[0].open("telco"), message, np.uint8, (None, 2), below=9)


def test_a_host_that_is_not_there_is_unavailable(tmp_path):
    with pytest.raises(PeerUnavailable, match="host telco cannot be reached"):
        Client(str(tmp_path / "s")).open("telco").receive(UP)


def test_closing_the_guests_end_frees_a_host_that_waits_for_a_job():
    guest, host = memory_pair()
    guest.close()
    with pytest.raises(PeerUnavailable, match="has closed its end"):
        host.open("guest")
