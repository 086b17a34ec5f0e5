# Sourced by the scripts: installs missing packages, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$root/build

# install_packages LIST...: installs what is missing of scripts/lib/packages-LIST.txt.
install_packages() {
  local list package packages=() missing=() as_root=()
  for list in "$@"; do
    mapfile -t -O "${#packages[@]}" packages <"$root/scripts/lib/packages-$list.txt"
  done
  if ! command -v apt-get >/dev/null; then
    echo "Not Debian or Ubuntu. Install your system's equivalents of: ${packages[*]}" >&2
    return
  fi
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# configure_project [CMAKE_OPTION...]
configure_project() {
  CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$build" --log-level=WARNING "$@" >/dev/null
}

# build_project [CMAKE_OPTION...]: shows the compiler's output only if it fails.
build_project() {
  configure_project "$@"
  echo "Building in $build"
  cmake --build "$build" --parallel "$(nproc)" >"$build/build.log" || {
    cat "$build/build.log" >&2
    return 1
  }
}
