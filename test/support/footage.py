"""Small video files, made as cameras and editors make them."""

from fractions import Fraction

import av
import numpy as np

SOUND_RATE = 48_000


def shades(count, size=(64, 48), first=0):
    """Flat grey frames that `shade_numbers` tells apart after any encoding."""
    return [np.full((*size[::-1], 3), 20 + 6 * n, np.uint8) for n in range(first, first + count)]


def shade_numbers(frames):
    return [round((np.median(rgb) - 20) / 6) for rgb in frames]


def write_video(
    path, frames, milliseconds=None, codec="libx264", sound=None, tags=(), options=None, **fields
):
    """`frames` are RGB arrays or PyAV's frames, `sound` is a codec, and `fields` are the encoder's.

    The sound is silent but for a beep from 0.2 to 0.3 s after the first frame.
    """
    frames = [av.VideoFrame.from_ndarray(f, "rgb24") if hasattr(f, "shape") else f for f in frames]
    times = list(milliseconds or range(0, 40 * len(frames), 40))
    with av.open(str(path), "w", options=options or {}) as file:
        file.metadata.update(tags)
        stream = file.add_stream(codec, 25)
        size = {"width": frames[0].width, "height": frames[0].height}
        pixels = "yuv444p" if codec == "libx264" else "yuv420p"
        fields = {"pix_fmt": pixels, "time_base": Fraction(1, 1000), **size, **fields}
        for name, value in fields.items():
            setattr(stream.codec_context, name, value)
        audio = sound and file.add_stream(sound, SOUND_RATE, layout="mono")
        for frame, time in zip(frames, times, strict=True):
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if audio:
            seconds = np.arange((times[-1] - times[0] + 40) * SOUND_RATE // 1000) / SOUND_RATE
            beep = np.sin(2000 * seconds) * (abs(seconds - 0.25) < 0.05) * 20_000
            samples = av.AudioFrame.from_ndarray(beep[None].astype("i2"), "s16", "mono")
            samples.sample_rate, samples.time_base = SOUND_RATE, Fraction(1, SOUND_RATE)
            samples.pts = times[0] * SOUND_RATE // 1000
            file.mux(audio.encode(samples) + audio.encode())
    return path


def read_video(path):
    with av.open(str(path)) as file:
        return list(file.decode(video=0))


def beeps(path):
    """When each one begins, in seconds after the first frame."""
    first = read_video(path)[0].time
    with av.open(str(path)) as file:
        loud = [
            frame.time + np.flatnonzero(abs(frame.to_ndarray()[0]) > 0.3) / frame.sample_rate
            for frame in file.decode(audio=0)
        ]
    times = np.concatenate(loud) - first
    return times[np.diff(times, prepend=-1) > 0.05].tolist()
