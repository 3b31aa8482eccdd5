#!/usr/bin/env bash
# Runs a clip as on an Orin with JetPack 6 in a power mode: arm64, Python 3.10, the documented
# install's packages, and 8 of 12 cores online. Needs qemu-user-static, micromamba and python3.10.
set -euo pipefail
clip=$(realpath "$1")
cd "$(dirname "$0")/.."
root=$(realpath -m "${JETSON_ROOT:-.venv-jetson}")
system=$root/aarch64-conda-linux-gnu/sysroot

if [ ! -d "$system" ]; then
    # JetPack 6 has glibc 2.35.
    CONDA_OVERRIDE_GLIBC=2.35 micromamba create -q -y -p "$root" --platform linux-aarch64 \
        -c conda-forge --no-pyc python=3.10 sysroot_linux-aarch64=2.34 libstdcxx
fi
install() {
    "${PYTHON310:-python3.10}" -m pip install -q --no-compile --only-binary :all: \
        --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 --target "$@"
}
[ -d "$root/packages" ] || install "$root/packages" -r test/humble.txt -r config/requirements.txt
[ -d "$root/aborting" ] || install "$root/aborting" --no-deps onnxruntime==1.23.2
rm -rf "$root/ours" "$root/out"
install "$root/ours" --no-deps .

# QEMU looks for a file under $system first.
cpus=$system/sys/devices/system/cpu
mkdir -p "$cpus" "$system/proc"
echo 0-11 | tee "$cpus/possible" > "$cpus/present"
echo 0-7 > "$cpus/online"
echo 255 > "$cpus/kernel_max"
: > "$system/proc/cpuinfo"
for core in $(seq 0 11); do
    mkdir -p "$cpus/cpu$core/"{topology,cpufreq}
    echo 1728000 | tee "$cpus/cpu$core/cpufreq/"cpuinfo_{min,max}_freq >/dev/null
    [ "$core" -lt 8 ] || continue  # an offline core keeps its cpufreq, and loses the rest
    first=$((core / 4 * 4))
    echo $((core / 4)) > "$cpus/cpu$core/topology/physical_package_id"
    echo "$first-$((first + 3))" | tee "$cpus/cpu$core/topology/"{core_siblings,cluster_cpus}_list >/dev/null
    printf '%s\t: %s\n' processor "$core" BogoMIPS 62.50 \
        Features "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm asimddp" \
        "CPU implementer" 0x41 "CPU architecture" 8 "CPU variant" 0x0 "CPU part" 0xd42 \
        "CPU revision" 1 >> "$system/proc/cpuinfo"
    echo >> "$system/proc/cpuinfo"
done

# -0 makes this script Python's own sys.executable, so that its child processes are emulated too.
python=$root/bin/emulated
cat > "$python" <<END
#!/bin/sh
exec qemu-aarch64-static -cpu cortex-a76 -L "$system" -E LD_LIBRARY_PATH="$root/lib" \
    -0 "$python" "$root/bin/python3.10" "\$@"
END
chmod +x "$python"
cd "$root"
ulimit -c 0
export PYTHONPATH=$root/ours:$root/packages

echo "The ONNX Runtime that pip would pick must abort here, and doctor must say so."
if PYTHONPATH=$root/aborting:$PYTHONPATH "$python" -c "import onnxruntime"; then
    echo "it did not abort, so this is no test of a Jetson" >&2
    exit 1
fi
PYTHONPATH=$root/aborting:$PYTHONPATH "$python" -m aquamds_ros doctor > doctor.txt || true
grep "Model: ONNX Runtime 1.23.2 aborts" doctor.txt

echo "The documented install must work."
"$python" -m aquamds_ros run "$clip" -o out --end "${SECONDS_OF_CLIP:-0.5}"
