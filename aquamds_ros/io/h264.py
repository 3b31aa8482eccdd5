"""Just enough of H.264's syntax (ITU-T H.264, 7.3) to notice that a whole frame is missing.

FFmpeg reports a damaged frame, but it decodes on past a missing one and smears what follows.
"""

from collections.abc import Iterator

START_CODE = b"\0\0\1"
_SLICE, _IDR, _SPS = 1, 5, 7
_HEADER_BYTES = 24  # of a NAL unit: enough for each field that is read here
_HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


def nal_headers(data: bytes) -> Iterator[bytes]:
    """The first bytes of each NAL unit in an Annex B stream."""
    at = 0
    while (at := data.find(START_CODE, at) + 3) > 2:
        if header := data[at : at + _HEADER_BYTES]:
            yield header


class _Bits:
    def __init__(self, header: bytes) -> None:
        payload = header[1:].replace(b"\0\0\3", b"\0\0")
        self._left = "".join(f"{byte:08b}" for byte in payload)

    def read(self, count: int) -> int:
        taken, self._left = self._left[:count], self._left[count:]
        return int(taken or "0", 2)

    def golomb(self) -> int:
        return self.read(2 * self._left.find("1") + 1) - 1


def _frame_num_bits(sps: _Bits) -> int:
    """0 for the rare stream whose scaling matrices or colour planes come before the field."""
    profile = sps.read(24) >> 16
    sps.golomb()
    if profile in _HIGH_PROFILES:
        if sps.golomb() == 3 and sps.read(1):
            return 0
        sps.golomb(), sps.golomb()
        if sps.read(2) & 1:
            return 0
    bits = sps.golomb() + 4
    return bits if 4 <= bits <= 16 else 0


class FrameNumbers:
    """Follows `frame_num`, which goes up by one after each frame that others refer to."""

    def __init__(self) -> None:
        self._bits = 0
        self._last: int | None = None

    def skips(self, data: bytes) -> bool:
        """Whether a frame that this access unit needs has not been seen."""
        for header in nal_headers(data):
            kind = header[0] & 0x1F
            if kind == _SPS:
                self._bits = _frame_num_bits(_Bits(header))
            elif kind in (_SLICE, _IDR) and self._bits:
                fields = _Bits(header)
                fields.golomb(), fields.golomb(), fields.golomb()
                number, last = fields.read(self._bits), self._last
                if header[0] & 0x60:  # nal_ref_idc
                    self._last = number
                return kind != _IDR and last is not None and (number - last) % 2**self._bits > 1
        return False
