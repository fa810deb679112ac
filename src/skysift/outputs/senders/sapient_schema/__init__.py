"""SAPIENT's message class, generated from Dstl's definitions of BSI Flex 335 v2.0. NOTICE says how.

Compiled descriptors serve any release of protobuf, and a pool of their own cannot clash with another copy of
`sapient_msg` in the same program. Generated Python modules would do neither.
"""

from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pb2, timestamp_pb2
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

POOL = DescriptorPool()
for _standard in (descriptor_pb2, timestamp_pb2):
    POOL.AddSerializedFile(_standard.DESCRIPTOR.serialized_pb)
_compiled = files(__name__).joinpath("bsi_flex_335_v2_0.binpb").read_bytes()
for _file in descriptor_pb2.FileDescriptorSet.FromString(_compiled).file:
    POOL.Add(_file)

SapientMessage: Any = GetMessageClass(POOL.FindMessageTypeByName("sapient_msg.bsi_flex_335_v2_0.SapientMessage"))
