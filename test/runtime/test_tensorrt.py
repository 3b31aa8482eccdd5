"""The TensorRT path, as far as it can be tested with no GPU, and the rest where there is one."""

import ctypes
import threading
import zipfile
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

onnx = pytest.importorskip("onnx")
from aquamds_ros import AquaError, Pipeline
from aquamds_ros.core.errors import BackendError
from aquamds_ros.inference import device, engines, tensorrt
from aquamds_ros.inference.agreement import check_agreement, probe
from aquamds_ros.inference.graphs import engine_graphs, halved
from aquamds_ros.inference.model import SHIPPED_MODEL


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_the_graphs_avoid_tensorrts_traps(precision):
    for name, data in engine_graphs(SHIPPED_MODEL, precision).items():
        model = onnx.shape_inference.infer_shapes(
            onnx.load_from_string(data), check_type=True, strict_mode=True
        )
        graph = model.graph
        types = {
            value.name: value.type.tensor_type.elem_type
            for value in (*graph.input, *graph.value_info, *graph.output)
        }
        types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
        assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 18)]
        for node in graph.node:
            inputs = {types[x] for x in node.input if x}
            assert node.op_type != "GridSample"
            assert not any(
                attribute.name == "antialias" and attribute.i for attribute in node.attribute
            )
            assert onnx.TensorProto.UINT8 not in inputs or node.op_type == "Cast", node.op_type
            if node.op_type in ("LayerNormalization", "Softmax", "MatMul", "ReduceMean"):
                assert onnx.TensorProto.FLOAT16 not in inputs
        if name == "model":
            assert all(
                side.dim_value for value in graph.input for side in value.type.tensor_type.shape.dim
            )
            assert (onnx.TensorProto.FLOAT16 in types.values()) == (precision == "fp16")


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_tensorrt_rtx_builds_the_shipped_model(precision, monkeypatch):
    trt = pytest.importorskip("tensorrt_rtx")
    monkeypatch.setattr(engines, "load_tensorrt", lambda: (trt, trt.Logger(trt.Logger.ERROR)))
    built = {
        name: engines.build(graph)
        for name, graph in engine_graphs(SHIPPED_MODEL, precision).items()
    }
    assert all(built.values()) and len(built["model"]) > 3e6


def test_a_failed_build_gives_tensorrts_own_reason():
    pytest.importorskip("tensorrt_rtx")
    unbounded = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 18]> net (float[N] x) => (float[N] y) { y = Relu(x) }'
    )
    with pytest.raises(AquaError, match=r"could not build the engine: .*profile"):
        engines.build(unbounded.SerializeToString())


class HostDevice:
    """Host memory in place of a GPU's."""

    name, stream, allocations = "Mock sm00", 1, 0
    current = staticmethod(nullcontext)

    def allocate(self, size):
        self.allocations += 1
        memory = device._Held(None)
        memory.bytes = np.zeros(size, np.uint8)
        memory.handle = memory.bytes.ctypes.data
        return memory

    def pinned(self, size):
        return np.zeros(size, np.uint8)

    def upload(self, memory, host):
        ctypes.memmove(int(memory), host.ctypes.data, host.nbytes)

    def download(self, host, memory):
        ctypes.memmove(host.ctypes.data, int(memory), host.nbytes)

    def wait(self):
        pass

    def capture(self, enqueue):
        return enqueue


class OnnxEngine:
    """TensorRT's engine and context interface, running the same graph in ONNX Runtime."""

    def __init__(self, graph):
        self.graph, self.session = graph, onnxruntime.InferenceSession(graph)
        self.tensors = {
            one.name: one for one in self.session.get_inputs() + self.session.get_outputs()
        }
        self.num_io_tensors, self.sides, self.addresses = len(self.tensors), {}, {}
        self.set_tensor_address = self.addresses.__setitem__

    def create_execution_context(self):
        return OnnxEngine(self.graph)

    def get_tensor_name(self, index):
        return list(self.tensors)[index]

    def get_tensor_dtype(self, name):
        return np.uint8 if "uint8" in self.tensors[name].type else np.float32

    def set_input_shape(self, name, shape):
        self.sides = dict(zip("HW", shape, strict=False))

    def get_tensor_shape(self, name):
        return [self.sides.get(side, side) for side in self.tensors[name].shape]

    def _view(self, name):
        pointer = ctypes.POINTER(np.ctypeslib.as_ctypes_type(self.get_tensor_dtype(name)))
        return np.ctypeslib.as_array(
            ctypes.cast(self.addresses[name], pointer), self.get_tensor_shape(name)
        )

    def execute_async_v3(self, stream):
        results = self.session.run(
            None, {one.name: self._view(one.name) for one in self.session.get_inputs()}
        )
        for one, values in zip(self.session.get_outputs(), results, strict=True):
            self._view(one.name)[:] = values
        return True


@pytest.fixture
def mock(monkeypatch, tmp_path):
    state = SimpleNamespace(device=HostDevice(), builds=[])
    state.trt = SimpleNamespace(
        __name__="mock",
        __version__="10.3",
        DataType=SimpleNamespace(UINT8=np.uint8),
        Runtime=lambda _: SimpleNamespace(deserialize_cuda_engine=OnnxEngine),
    )
    monkeypatch.setenv("AQUAMDS_ENGINE_CACHE", str(tmp_path))
    monkeypatch.setattr(tensorrt, "open_device", lambda: state.device)
    monkeypatch.setattr(engines, "load_tensorrt", lambda: (state.trt, None))
    monkeypatch.setattr(engines, "build", lambda graph: state.builds.append(graph) or graph)
    return state


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_any_resolution_runs_with_no_new_build_and_no_allocation_per_frame(
    mock, pipeline, precision
):
    ours = Pipeline(backend="tensorrt", precision=precision)
    for size in ((1920, 1080), (2500, 40), (97, 301)):
        rgb = probe(size)[0]
        first, allocations = ours(rgb), mock.device.allocations
        ours(255 - rgb)
        assert mock.device.allocations == allocations
        assert np.abs(first.enhanced.astype(int) - pipeline(rgb).enhanced).mean() < 1
    assert len(mock.builds) == 3


def test_a_good_engine_is_reused_and_any_other_rebuilt(mock, tmp_path, caplog, aquamds):
    def builds():
        mock.builds.clear()
        aquamds("build-engine", "--precision=fp32")
        return bool(mock.builds)

    assert builds() and "building a fp32 TensorRT engine" in caplog.text
    assert not builds()
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-2000])
    assert builds()
    with zipfile.ZipFile(path, "a") as file:
        file.comment = b"another GPU"
    assert builds()
    mock.trt.__version__ = "11.0"
    assert builds()


def test_an_engine_that_disagrees_is_refused_and_not_kept(mock, monkeypatch, tmp_path):
    monkeypatch.setattr(
        engines, "build", lambda graph: graph.replace(b"Add", b"Sub") if len(graph) < 1e4 else graph
    )
    with pytest.raises(AquaError, match="tensorrt disagrees with cpu"):
        Pipeline(backend="tensorrt", precision="fp32")
    assert not list(tmp_path.iterdir())


def test_a_failed_graph_capture_keeps_the_engine(mock, tmp_path, caplog):
    def capture(enqueue):
        raise BackendError("cuStreamEndCapture failed")

    mock.device.capture = capture
    assert Pipeline(backend="tensorrt", precision="fp32").backend.name == "tensorrt"
    assert "no CUDA graph" in caplog.text and list(tmp_path.iterdir())


def test_the_last_convolutions_stay_in_fp32_whatever_their_names():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 18]>
        net (float[1, 1, 2, 2] x) => (float[1, 1, 2, 2] y)
        <float[1, 1, 1, 1] head = {2}, float[1, 1, 1, 1] last = {3}>
        { a = Conv(x, head)  b = Relu(a)  c = Conv(b, last)  y = Sigmoid(c) }""")
    types = [weight.data_type for weight in halved(model).graph.initializer]
    assert types == [onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16]  # last, then head


@pytest.fixture(params=[device.CudaBindings, device.PyCuda])
def gpu(request):
    try:
        return request.param()
    except Exception as error:
        pytest.skip(f"no GPU through {request.param.__name__}: {type(error).__name__}")


@pytest.mark.gpu
def test_copies_replay_from_a_graph_on_a_second_thread(gpu):
    with gpu.current():
        up, down, memory = gpu.pinned(4096), gpu.pinned(4096), gpu.allocate(4096)
        launch = gpu.capture(lambda: (gpu.upload(memory, up), gpu.download(down, memory)))

    def replay():
        with gpu.current():
            up[:] = 42
            launch()
            gpu.wait()

    thread = threading.Thread(target=replay)
    thread.start()
    thread.join()
    assert (down == 42).all()


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_a_real_engine_agrees_with_onnx_runtime(
    gpu, pipeline, dive, precision, monkeypatch, tmp_path
):
    try:
        engines.load_tensorrt()
    except AquaError as error:
        pytest.skip(str(error))
    monkeypatch.setenv("AQUAMDS_ENGINE_CACHE", str(tmp_path))
    monkeypatch.setattr(tensorrt, "open_device", lambda: gpu)
    try:
        ours = Pipeline(backend="tensorrt", precision=precision)
    except AquaError as error:
        if "does not support this compute capability" in str(error):  # RTX, on a data-centre GPU
            pytest.skip(str(error))
        raise
    check_agreement(ours.backend, pipeline.backend, precision)
    assert np.abs(ours(dive[0]).enhanced.astype(int) - pipeline(dive[0]).enhanced).mean() < 2
