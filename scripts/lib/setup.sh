# Sourced by the scripts: where things are, and how to build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$root/build
cache=${XDG_CACHE_HOME:-${HOME:-$build}/.cache}/libfpe
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
status_no_download=75 # EX_TEMPFAIL: a registry is out of reach

has() {
  command -v "$1" >/dev/null
}

source "$root/scripts/lib/needs.sh"

# conda_environment FILE: prints the folder that has the packages which FILE pins, and installs
# them from conda-forge the first time.
conda_environment() {
  local folder
  folder=$cache/$(basename "$1" .txt)-$(sha256sum <"$1" | cut -c 1-12)
  if [[ ! -e $folder/complete ]]; then
    if ! has micromamba; then
      echo "Missing: micromamba, one program that needs no root. See https://mamba.readthedocs.io" >&2
      return "$status_no_download"
    fi
    echo "Installing the packages of ${1#"$root"/} in $folder" >&2
    mkdir -p "$cache"
    (
      flock 9
      [[ ! -e $folder/complete ]] || exit 0
      rm -rf "$folder"
      micromamba create --quiet --yes --root-prefix "$cache/mamba" --prefix "$folder" --no-deps \
        --override-channels --channel conda-forge --file "$1" >&2 && touch "$folder/complete"
    ) 9>"$cache/lock" || return "$status_no_download"
  fi
  echo "$folder"
}

# configure_project [CMAKE_OPTION...]
configure_project() {
  local generator="Unix Makefiles"
  ! has ninja || generator=Ninja
  # CMake keeps the compiler and the libraries that it found first.
  if [[ -e $build/tools && $(<"$build/tools") != "${tools-}" ]]; then
    rm -rf "$build/CMakeCache.txt" "$build/CMakeFiles"
  fi
  mkdir -p "$build"
  echo "${tools-}" >"$build/tools"
  CMAKE_GENERATOR=$generator cmake -S "$root" -B "$build" --log-level=WARNING \
    -DFPE_TOOLKIT="${toolkit:-ON}" ${FPE_WERROR:+"-DFPE_WERROR=$FPE_WERROR"} "$@" >/dev/null
}

# build_project [CMAKE_OPTION...]: shows the compiler's output only if it fails.
build_project() {
  configure_project "$@"
  echo "Building in $build"
  cmake --build "$build" --parallel "$jobs" >"$build/build.log" 2>&1 || {
    cat "$build/build.log" >&2
    return 1
  }
}
