#!/usr/bin/env bash
# Checks that a set-up which cannot build Troupe fails at configure time, and names the cause.
#
#   CMAKE=... CC=... CXX=... configure_test.sh CASE
set -euo pipefail
source_directory=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

require_program() {
  command -v "$1" >/dev/null || { echo "skipped: $1 is not installed" && exit 77; }
}

# expect_configure_error REGEX [CMAKE OPTIONS]
expect_configure_error() {
  if "$CMAKE" -S "$source_directory" -B "$scratch/build" -G Ninja "${@:2}" &>"$scratch/log"; then
    echo "CMake succeeded, but an error that matches '$1' was expected"
    exit 1
  fi
  cat "$scratch/log"
  # CMake wraps the lines of a message.
  tr --squeeze-repeats '[:space:]' ' ' <"$scratch/log" >"$scratch/message"
  grep --extended-regexp --quiet -- "$1" "$scratch/message"
}

case $1 in
  old_cmake)
    CMAKE=/usr/bin/cmake
    [[ $($CMAKE --version) == "cmake version 3"* ]] || { echo "skipped: $CMAKE is not CMake 3" && exit 77; }
    expect_configure_error 'needs CMake 4\.4 or later, but this is CMake 3'
    ;;
  old_compiler)
    require_program g++-12
    expect_configure_error 'needs GCC 16 or later, but .* is GNU 12' -DCMAKE_CXX_COMPILER=g++-12
    ;;
  unsupported_host_compiler)
    require_program nvcc
    expect_configure_error 'fails with the host compiler /bin/false.*-DTROUPE_CUDA=OFF' \
      -DCMAKE_CUDA_HOST_COMPILER=/bin/false
    ;;
  missing_cudnn)
    require_program nvcc
    # This hook runs after project(), and hides the library from the search.
    cat >"$scratch/hide_cudnn.cmake" <<'END'
function(reject_cudnn result path)
  if(path MATCHES "libcudnn")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
macro(find_library)
  if("${ARGV0}" STREQUAL cudnn_LIBRARY)
    _find_library(${ARGV} VALIDATOR reject_cudnn)
  else()
    _find_library(${ARGV})
  endif()
endmacro()
END
    expect_configure_error 'libcudnn\.so\.9 was not found.*-DTROUPE_CUDA=OFF' \
      -DCMAKE_PROJECT_INCLUDE="$scratch/hide_cudnn.cmake"
    ;;
  stale_mutation_pattern)
    mkdir "$scratch/source"
    tar --create --directory="$source_directory" --exclude='./build*' --exclude='./.*' \
      --exclude=./runs . | tar --extract --directory="$scratch/source"
    source_directory=$scratch/source
    sed --in-place 's/store\.sync(file\.name)/store.sync(file_name)/' \
      "$source_directory/runtime/checkpoint/shard_file.cpp"
    expect_configure_error 'mutation test no_sync replaces' -DTROUPE_CUDA=OFF
    ;;
  *)
    echo "there is no case $1" >&2
    exit 2
    ;;
esac
