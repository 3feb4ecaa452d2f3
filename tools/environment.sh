# shellcheck shell=bash
# Sourced by tools/run and tools/lint: installs the pinned dependencies and defines `configure`.
#   TVLA_ENV      where the dependencies live (default: .deps/env)
#   TVLA_BUILD    the build folder (default: build)
#   TVLA_LIBTORCH cpu or cuda (default: cuda where an NVIDIA GPU answers)

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
prefix=${TVLA_ENV:-$root/.deps/env}
build=${TVLA_BUILD:-$root/build}

package_manager() {
  command -v micromamba || command -v mamba || command -v conda || {
    if [[ ! -x $root/.deps/bin/micromamba ]]; then
      mkdir -p "$root/.deps"
      curl -fLsS https://micro.mamba.pm/api/micromamba/linux-64/latest | tar -xj -C "$root/.deps" bin/micromamba
    fi
    echo "$root/.deps/bin/micromamba"
  }
}

install_dependencies() {
  local libtorch=${TVLA_LIBTORCH:-$(nvidia-smi -L &>/dev/null && echo cuda || echo cpu)}
  local pins action=create
  pins=$(grep -hv -e '^#' -e '^$' "$root/third_party/environment.txt" "$root/third_party/libtorch-$libtorch.txt")
  [[ -f $prefix/tvla-pins && $(<"$prefix/tvla-pins") == "$pins" ]] && return
  [[ -d $prefix/conda-meta ]] && action=install
  echo "Installing dependencies into $prefix" >&2
  mapfile -t packages <<<"$pins"
  "$(package_manager)" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}" >&2
  echo "$pins" >"$prefix/tvla-pins"
}

# Only the first time, and when the pins have changed; arguments go to CMake.
configure() {
  [[ -f $build/build.ninja ]] && cmp --silent "$prefix/tvla-pins" "$build/tvla-pins" && return
  # Conda's files keep the times at which they were packed, so Ninja cannot tell that they are new.
  if [[ -f $build/build.ninja ]]; then ninja -C "$build" -t clean >&2; fi
  cmake --fresh -S "$root" -B "$build" -G Ninja -DCMAKE_MESSAGE_LOG_LEVEL=ERROR -Wno-author -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_LINKER_TYPE=MOLD \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_FLAGS='-Xclang -fno-pch-timestamp' \
    -DCMAKE_COMPILE_WARNING_AS_ERROR=ON "$@" >&2
  cp "$prefix/tvla-pins" "$build/tvla-pins"
}

install_dependencies
export PATH=$prefix/bin:$PATH
# LibTorch would hand nvcc our clang, which is newer than nvcc accepts.
export CUDAHOSTCXX=$prefix/bin/x86_64-conda-linux-gnu-g++
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
