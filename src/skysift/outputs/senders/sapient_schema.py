"""The part of BSI Flex 335 v2.0 that a passive sensor needs. Enumerations are plain integers, as on the wire."""

from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

# Each field is its number, name and type; [] marks one that repeats.
_MESSAGES = {
    "Message": "1 timestamp Time, 2 node_id string, 3 destination_id string, 4 registration Registration, "
    "5 registration_ack RegistrationAck, 6 status_report StatusReport, 7 detection_report Detection, 8 task Task, "
    "9 task_ack TaskAck, 10 alert Alert, 12 error Error",
    "Time": "1 seconds int64, 2 nanos int32",
    "Duration": "1 units int32, 3 value float",
    "Pair": "1 type string, 2 value string",
    "Location": "1 x double, 2 y double, 3 z double, 4 x_error double, 5 y_error double, 7 coordinate_system int32, "
    "8 datum int32",
    "LocationType": "1 location_units int32, 3 location_datum int32",
    "Registration": "1 node_definition Node[], 2 icd_version string, 3 name string, 5 capabilities Capability[], "
    "6 status_definition StatusDefinition, 7 mode_definition Mode[], 10 config_data Configuration[]",
    "Node": "1 node_type int32",
    "Capability": "1 category string, 2 type string",
    "Configuration": "1 manufacturer string, 2 model string",
    "StatusDefinition": "1 status_interval Duration, 2 location_definition LocationType",
    "Mode": "1 mode_name string, 2 mode_type int32, 4 settle_time Duration, "
    "10 detection_definition DetectionDefinition[], 11 task TaskDefinition",
    "DetectionDefinition": "1 location_type LocationType, 3 detection_report FieldDefinition[], "
    "4 detection_class_definition Classes[], 6 velocity_type VelocityType",
    "FieldDefinition": "1 category int32, 2 type string, 3 units string",
    "Classes": "3 class_definition Class[]",
    "Class": "1 type string, 3 sub_class SubClass[]",
    "SubClass": "1 type string, 3 level int32",
    "VelocityType": "4 enu_velocity_units VelocityUnits, 6 location_datum int32",
    "VelocityUnits": "1 east_north_rate_units int32",
    "TaskDefinition": "1 concurrent_tasks int32, 2 region_definition RegionDefinition",
    "RegionDefinition": "1 region_type int32[], 3 region_area LocationType[]",
    "RegistrationAck": "1 acceptance bool, 3 ack_response_reason string[]",
    "StatusReport": "1 report_id string, 2 system int32, 3 info int32, 5 mode string, 7 node_location Location, "
    "11 status Status[]",
    "Status": "1 status_level int32, 3 status_value string, 4 status_type int32",
    "Detection": "1 report_id string, 2 object_id string, 4 state string, 6 location Location, "
    "7 detection_confidence float, 10 object_info Pair[], 11 classification Class[], 19 enu_velocity Velocity, "
    "23 id string",
    "Velocity": "1 east_rate double, 2 north_rate double",
    "Task": "1 task_id string",
    "TaskAck": "1 task_id string, 2 task_status int32, 5 reason string[]",
    "Alert": "1 alert_id string, 2 alert_type int32, 3 status int32, 4 description string, 6 location Location, "
    "8 priority int32, 12 associated_detection Association[], 13 additional_information string",
    "Association": "2 node_id string, 3 object_id string",
    "Error": "1 packet bytes, 2 version_1_message string[], 3 error_message string[]",
}


def _message_class() -> Any:
    # In proto2 every field that is set is written, even a zero, as the standard wants of its mandatory ones.
    file = FileDescriptorProto(name="sapient", syntax="proto2")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, declared in map(str.split, fields.split(", ")):
            type_name = declared.removesuffix("[]")
            field = message.field.add(name=field_name, number=int(number))
            field.label = field.LABEL_OPTIONAL if type_name == declared else field.LABEL_REPEATED
            if type_name in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, type_name
            else:
                field.type = FieldDescriptorProto.Type.Value(f"TYPE_{type_name.upper()}")
    pool = DescriptorPool()
    pool.Add(file)
    return GetMessageClass(pool.FindMessageTypeByName("Message"))


Message = _message_class()
