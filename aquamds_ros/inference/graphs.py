"""The ONNX graphs that become TensorRT engines.

The model has a static shape. The two passes over the camera's own pixels are small graphs with
dynamic shapes, so one set of engines serves every resolution. They are `shrink` and
`restore` for the device, and each new set of engines is compared with those.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from aquamds_ros.inference.model import COLOUR_SIZE, MAP_SIZE, WORK_SIZE

_HEADER = '<ir_version: 8, opset_import: ["" : 18]>'
_WORK = f"{WORK_SIZE[1]}, {WORK_SIZE[0]}"
_MAP = f"{MAP_SIZE[1]}, {MAP_SIZE[0]}, 3"
_COLOUR = f"{COLOUR_SIZE[1]}, {COLOUR_SIZE[0]}, 3"


def _planes(name: str) -> str:
    """TensorRT transposes no bytes, and resizes only the last axes."""
    return f"""
        {name}_float = Cast<to=1>({name})
        {name}_batch = Unsqueeze({name}_float, first)
        {name}_planes = Transpose<perm=[0, 3, 1, 2]>({name}_batch)"""


def _as_bytes(planes: str, name: str) -> str:
    return f"""
        clipped = Clip({planes}, black, white)
        rounded = Round(clipped)
        last = Transpose<perm=[0, 2, 3, 1]>(rounded)
        single = Squeeze(last, first)
        {name} = Cast<to=2>(single)"""


_CONSTANTS = f"""int64[1] first = {{0}}, float black = {{0}}, float white = {{255}},
     int64[4] work = {{1, 3, {_WORK}}}"""
_SHRINK = f"""{_HEADER}
    shrink (uint8[H, W, 3] frame) => (uint8[{_WORK}, 3] image)
    <{_CONSTANTS},
     int64[4] twice = {{1, 3, {2 * WORK_SIZE[1]}, {2 * WORK_SIZE[0]}}}, int64[1] zero = {{0}}>
    {{ {_planes("frame")}
        shape = Shape(frame_planes)
        excess = Sub(shape, twice)
        most = ReduceMax(excess)
        large = Greater(most, zero)
        between = Where(large, twice, work)
        nearly = Resize<mode="linear">(frame_planes, , , between)
        small = Resize<mode="linear">(nearly, , , work)
        {_as_bytes("small", "image")}
    }}"""
_RESTORE = f"""{_HEADER}
    restore (uint8[H, W, 3] frame, uint8[{_MAP}] behind, uint8[{_WORK}] margin, float[3, 3] mix,
             float[{_COLOUR}] gain, float[{_COLOUR}] offset) => (uint8[H, W, 3] enhanced)
    <{_CONSTANTS}, int64[4] columns = {{1, 3, 3, 1}}>
    {{ {"".join(map(_planes, ("frame", "behind", "gain", "offset")))}
        behind_work = Resize<mode="linear">(behind_planes, , , work)
        margin_float = Cast<to=1>(margin)
        raised = Add(behind_work, margin_float)
        ceiling = Min(raised, white)
        shape = Shape(frame_planes)
        ceiling_full = Resize<mode="linear">(ceiling, , , shape)
        gain_full = Resize<mode="linear">(gain_planes, , , shape)
        offset_full = Resize<mode="linear">(offset_planes, , , shape)
        repaired = Min(frame_planes, ceiling_full)
        red, green, blue = Split<axis=1, num_outputs=3>(repaired)
        weights = Reshape(mix, columns)
        of_red, of_green, of_blue = Split<axis=2, num_outputs=3>(weights)
        from_red = Mul(red, of_red)
        from_green = Mul(green, of_green)
        from_blue = Mul(blue, of_blue)
        mixed = Sum(from_red, from_green, from_blue)
        amplified = Mul(mixed, gain_full)
        restored = Add(amplified, offset_full)
        {_as_bytes("restored", "enhanced")}
    }}"""


def engine_graphs(model: Path, precision: str) -> dict[str, bytes]:
    network = onnx.load(model, load_external_data=False)
    graphs = {
        "shrink": onnx.parser.parse_model(_SHRINK),
        "model": halved(network) if precision == "fp16" else network,
        "restore": onnx.parser.parse_model(_RESTORE),
    }
    return {name: graph.SerializeToString() for name, graph in graphs.items()}


def _heads(graph: onnx.GraphProto) -> set[str]:
    """The results of those convolutions that reach an output with no other one after them."""
    reaching, heads = {output.name for output in graph.output}, set()
    for node in reversed(graph.node):  # ONNX keeps its nodes in topological order
        if reaching.intersection(node.output):
            if node.op_type == "Conv":
                heads.add(node.output[0])
            else:
                reaching.update(node.input)
    return heads


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with its convolutions, and the simple steps between them, in fp16.

    Norms, attention, statistics and the heads stay in fp32: they overflow in fp16, or their
    rounding would show in the normals. A strongly typed engine keeps to what is written here.
    """
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    heads = _heads(graph)
    half: set[str] = set()
    converted: dict[str, str] = {}
    nodes = []

    def in_other_type(name: str) -> str:
        if name not in converted:
            converted[name] = f"{name}/{'fp32' if name in half else 'fp16'}"
            if name in weights:
                values = numpy_helper.to_array(weights[name]).astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(values, converted[name]))
            else:
                to = TensorProto.FLOAT if name in half else TensorProto.FLOAT16
                nodes.append(helper.make_node("Cast", [name], [converted[name]], to=to))
        return converted[name]

    for node in graph.node:
        data = node.input[:1] if node.op_type == "Resize" else node.input
        if node.op_type == "Conv":
            halve = node.output[0] not in heads
        else:
            halve = node.op_type in ("Relu", "Add", "Concat", "Resize") and half.issuperset(data)
        for index, name in enumerate(data):
            if name and halve != (name in half):
                node.input[index] = in_other_type(name)
        if halve:
            half.update(node.output)
        nodes.append(onnx.NodeProto.FromString(node.SerializeToString()))
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    halves = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    return helper.make_model(halves, opset_imports=model.opset_import, ir_version=model.ir_version)
