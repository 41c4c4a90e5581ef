"""Decodes a Perfetto trace with Perfetto's own classes, checks its rules, and prints it as JSON."""

import collections
import json
import sys

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent

trace = Trace()
with open(sys.argv[1], "rb") as file:
    trace.ParseFromString(file.read())
size = trace.ByteSize()
trace.DiscardUnknownFields()
assert trace.ByteSize() == size, "a field or a value is not in the schema"

tracks, events, interned = {}, [], {}
for packet in trace.packet:
    sequence = packet.trusted_packet_sequence_id
    assert sequence > 1
    if packet.sequence_flags & TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
        interned[sequence] = {}, {}
    names, keys = interned[sequence]
    names.update((entry.iid, entry.name) for entry in packet.interned_data.event_names)
    keys.update((entry.iid, entry.name) for entry in packet.interned_data.debug_annotation_names)
    if packet.HasField("track_descriptor"):
        track = packet.track_descriptor
        assert track.uuid != 0 and track.uuid not in tracks
        if track.HasField("parent_uuid"):
            tracks[track.uuid] = track.name, tracks[track.parent_uuid][1]
        elif track.HasField("thread"):
            tracks[track.uuid] = track.thread.thread_name, track.thread.pid
        else:
            tracks[track.uuid] = track.process.process_name, track.process.pid
    if packet.HasField("track_event"):
        event = packet.track_event
        name, pid = tracks[event.track_uuid]
        found = {"time": packet.timestamp, "track": name, "pid": pid}
        found["name"] = names[event.name_iid] if event.name_iid else event.name
        for detail in event.debug_annotations:
            found[keys[detail.name_iid]] = getattr(detail, detail.WhichOneof("value"))
        events.append((event, found))

# Perfetto sorts by time, and keeps the file's order within one moment.
events.sort(key=lambda entry: entry[1]["time"])
stacks, flows = collections.defaultdict(list), {}
output = {"slices": [], "instants": [], "counters": []}
for event, found in events:
    for flow in event.flow_ids:
        assert flows.setdefault(flow, found) is found, "two flows have one id"
    for flow in event.terminating_flow_ids:
        source = flows.pop(flow)
        found["from"] = {key: source[key] for key in ("name", "call", "time", "pid")}
    if event.type == TrackEvent.TYPE_SLICE_BEGIN:
        stacks[event.track_uuid].append(found)
        output["slices"].append(found)
    elif event.type == TrackEvent.TYPE_SLICE_END:
        found["end"] = found.pop("time")
        del found["name"]
        stacks[event.track_uuid].pop().update(found)
    elif event.type == TrackEvent.TYPE_COUNTER:
        output["counters"].append({**found, "value": event.counter_value})
    else:
        assert event.type == TrackEvent.TYPE_INSTANT
        output["instants"].append(found)
assert not any(stacks.values()), "a slice never ends"
json.dump(output, sys.stdout)
