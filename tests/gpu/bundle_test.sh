#!/usr/bin/env bash
# Unpacks the bundle in a root file system that holds nothing but glibc, and trains a model there.
#
#   bundle_test.sh BUILD_DIR
set -euo pipefail

isolated=(unshare --user --map-root-user --mount --net)
if ! "${isolated[@]}" true || ! command -v patchelf; then
  echo "skipped: this test needs user namespaces and patchelf"
  exit 77
fi

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
mkdir -p "$root"/{opt/anywhere,proc,dev,tmp,data}

tarball=$("$(dirname "$0")/../../scripts/bundle" "$1" --with-tests)
size_bytes=$(stat --format=%s "$tarball")
((size_bytes < 32000000)) || { echo "the bundle has $size_bytes bytes; the limit is 32 MB" && exit 1; }
tar --extract --file="$tarball" --directory="$root/opt/anywhere"

glibc=$(dirname "$(ldd "$1/bin/troupe" | awk '$1 == "libc.so.6" { print $3 }')")
cp --parents --dereference "$(patchelf --print-interpreter "$1/bin/troupe")" \
  "$glibc"/lib{c.so.6,m.so.6,dl.so.2,rt.so.1,pthread.so.0,resolv.so.2} "$root"

# Four black images of 28 x 28, and their labels.
for split in train t10k; do
  printf '\0\0\10\3\0\0\0\4\0\0\0\34\0\0\0\34' >"$root/data/$split-images-idx3-ubyte"
  truncate --size=+$((4 * 28 * 28)) "$root/data/$split-images-idx3-ubyte"
  printf '\0\0\10\1\0\0\0\4\0\1\2\3' >"$root/data/$split-labels-idx1-ubyte"
done

# shellcheck disable=SC2016  # The inner shell expands them.
"${isolated[@]}" sh -c 'mount --rbind /proc "$0/proc" && mount --rbind /dev "$0/dev" &&
  exec unshare --root="$0" "$@"' "$root" \
  /opt/anywhere/troupe/bin/troupe run /opt/anywhere/troupe/examples/mnist-small.yaml \
  --out /tmp/run --set data.dir=/data --set train.epochs=1 --set 'checks={}'
grep '"state": "succeeded"' "$root/tmp/run/summary.json"
