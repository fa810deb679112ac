"""TAK and SAPIENT peers on loopback. SAPIENT is read with classes that someone else generated from the standard."""

import queue
import socket
import ssl
import threading
import uuid
from contextlib import suppress
from xml.etree import ElementTree

import trustme
from google.protobuf.unknown_fields import UnknownFieldSet
from receivers import (
    Engine,
)
from sapient_msg import proto_options_pb2
from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage
from ulid import ULID


def mutual_tls(tmp_path):
    """A server's context that demands a client's certificate, and the keys of an output that has one."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server = authority.issue_cert("127.0.0.1")
    server.configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    authority.issue_cert("sensor.example").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    return context, {"ca_file": "ca.pem", "cert_file": "client.pem"}


def cot_events(connection):
    received = b""
    while piece := connection.recv(1 << 16):
        *documents, received = (received + piece).split(b"</event>")
        yield from (ElementTree.fromstring(document + b"</event>") for document in documents)


def first(events, condition):
    return next(filter(condition, events))


def check_against_the_standard(message):
    """By the marks that the standard's own definitions put on their fields."""
    assert not UnknownFieldSet(message)
    for field in message.DESCRIPTOR.fields:
        marks, value = field.GetOptions().Extensions[proto_options_pb2.field_options], getattr(message, field.name)
        is_set = message.HasField(field.name) if field.has_presence else bool(value)
        assert is_set or not marks.is_mandatory, field.full_name
        for one in value if field.is_repeated else [value] * is_set:
            assert not marks.is_ulid or ULID.from_str(one)
            assert not marks.is_uuid or uuid.UUID(one).version == 4
            assert not field.enum_type or (one and one in field.enum_type.values_by_number)
            if field.message_type:
                check_against_the_standard(one)
    for group in message.DESCRIPTOR.oneofs:
        is_mandatory = group.GetOptions().Extensions[proto_options_pb2.oneof_options].is_mandatory
        assert message.WhichOneof(group.name) or not is_mandatory, group.full_name


def sapient_messages(connection):
    scanned_ms = 0
    with connection.makefile("rb") as file:
        while length := file.read(4):
            message = SapientMessage.FromString(file.read(int.from_bytes(length, "little")))
            check_against_the_standard(message)
            if message.HasField("detection_report"):
                earlier_ms, scanned_ms = scanned_ms, message.timestamp.ToMilliseconds()
                assert scanned_ms == earlier_ms or scanned_ms > earlier_ms + 80
            yield message


def tell(connection, **content):
    data = SapientMessage(node_id=str(uuid.uuid4()), **content).SerializeToString()
    connection.sendall(len(data).to_bytes(4, "little") + data)


class SapientPeer(Engine):
    """Like Apex, it answers only registrations and what it `refuses`, and drops its queue when a connection ends."""

    def __enter__(self):
        self.url, self.alerts, self.kinds, self.lag_s = f"sapient+tcp://{self.address}", [], [], 0
        self.refuses = self.hangs_up = lambda _: False
        self.refusal = lambda message: {"error": {"packet": message.SerializeToString(), "error_message": ["Too old"]}}
        threading.Thread(target=self._read, daemon=True).start()
        return self

    def _read(self):
        with suppress(OSError):
            while connection := self.accept():
                waiting, ended = queue.SimpleQueue(), threading.Event()
                threading.Thread(target=self._serve, args=[connection, waiting, ended], daemon=True).start()
                with suppress(OSError):
                    for message in sapient_messages(connection):
                        waiting.put(message)
                ended.set()
                waiting.put(None)

    def _serve(self, connection, waiting, ended):
        with suppress(OSError):
            while (message := waiting.get()) and not ended.wait(self.lag_s):
                self.kinds.append(message.WhichOneof("content"))
                if message.HasField("registration"):
                    tell(connection, registration_ack={"acceptance": True})
                elif self.refuses(message):
                    tell(connection, **self.refusal(message))
                elif message.HasField("alert"):
                    self.alerts.append(message.alert)
                if self.hangs_up(message):
                    return connection.shutdown(socket.SHUT_RDWR)
        return None
