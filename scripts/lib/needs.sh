# Part of setup.sh: finds what a build needs, installs it where it may, and names the rest.

# ---- Probes, which packages-build.txt names ----

found_program() {
  local name
  for name in "$@"; do
    ! has "$name" || return 0
  done
  return 1
}

found_compiler() { has "${CC:-cc}" || ${CC:-cc} --version; }
found_header() { ${CC:-cc} -E -include "$1" -x c /dev/null; }
found_archive() { [[ $(${CC:-cc} -print-file-name="$1") == /* ]]; }
found_module() { "${PKG_CONFIG:-pkg-config}" --exists "$1"; }

found_zydis() {
  ${CC:-cc} -fsyntax-only -include Zydis/Zydis.h -x c - \
    <<<'_Static_assert(ZYDIS_VERSION_MAJOR(ZYDIS_VERSION) == 4, "");'
} &>/dev/null

# missing_packages PART...: prints the packages that those parts lack, as this system names them.
missing_packages() {
  local debian alma part probe
  while read -r debian alma part probe; do
    # shellcheck disable=SC2086 # a probe has arguments
    if [[ " $* " == *" $part "* ]] && ! found_$probe &>/dev/null </dev/null; then
      if has apt-get; then echo "$debian"; else echo "$alma"; fi
    fi
  done <"$root/scripts/lib/packages-build.txt"
}

# ---- With root ----

# Sets `as_root`. sudo asks for a password only where it is likely to accept one.
can_install() {
  as_root=()
  has apt-get && [[ -z ${FPE_NO_APT-} ]] || return 1
  ((EUID != 0)) || return 0
  as_root=(sudo)
  has sudo && { sudo -n true 2>/dev/null || [[ -t 0 && " $(id -nG) " =~ \ (sudo|admin|wheel)\  ]]; }
}

not_installed() {
  local package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      echo "$package"
  done
}

# Ubuntu 22.04 has no Zydis 4. Its source then comes from the Debian mirror that apt's templates name.
zydis_package() {
  if [[ $(LC_ALL=C apt-cache policy libzydis-dev) == *"Candidate: 4."* ]]; then
    echo libzydis-dev
  else
    not_installed python-apt-common ca-certificates
  fi
}

# apt_install PACKAGE...: `zydis` stands for whatever leads to Zydis 4. A failure is not the end:
# the caller looks at what is there afterwards.
apt_install() {
  (($#)) && can_install || return 0
  "${as_root[@]}" apt-get update -qq || true
  local package packages=()
  for package in "$@"; do
    [[ $package != zydis ]] || package=$(zydis_package)
    # shellcheck disable=SC2206 # none, or several
    packages+=($package)
  done
  ((${#packages[@]})) || return 0
  echo "Installing: ${packages[*]}" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null || true
}

# install_packages LIST: installs scripts/lib/packages-LIST.txt, which only some tests need.
# shellcheck disable=SC2046,SC2086 # names of packages are single words
install_packages() {
  has apt-get || return 0
  local wanted
  wanted=$(<"$root/scripts/lib/packages-$1.txt")
  apt_install $(not_installed $wanted)
  wanted=$(not_installed $wanted | xargs)
  [[ -z $wanted ]] || echo "Tests that need these will be skipped: sudo apt-get install $wanted" >&2
}

# ---- Without root ----

# name_missing PART...: says what those parts lack, and how to get it. Fails if they lack nothing.
name_missing() {
  local missing manager=dnf
  missing=$(missing_packages "$@" | xargs)
  [[ -n $missing ]] || return 1
  ! has apt-get || manager=apt-get
  echo "Missing: $missing"
  echo "  With root:     sudo $manager install $missing"
  if [[ $missing == *gfortran && $missing != *' '* ]]; then
    echo "  Without root:  micromamba create -n fortran -c conda-forge gfortran, and activate it"
  else
    echo "  Without root:  put micromamba (https://mamba.readthedocs.io) in PATH, and run this again"
  fi
} >&2

# Prints the folders of Zydis's and Zycore's source.
zydis_sources() {
  local pool_path checksum
  while read -r pool_path checksum; do
    "$root/scripts/lib/debian-source" "$pool_path" "$checksum" || return
  done < <(grep -v '^#' "$root/packaging/bundle/debian.txt")
}

# Builds from here on use the compiler and the libraries that the package pins. Sets `tools`.
use_pinned_tools() {
  tools=$(conda_environment "$root/packaging/bundle/tools.txt") || return
  export PATH=$tools/bin:$PATH CC=$tools/bin/x86_64-conda-linux-gnu-gcc CMAKE_PREFIX_PATH=$tools
  export PKG_CONFIG=pkgconf PKG_CONFIG_LIBDIR=$tools/lib/pkgconfig
  unset PKG_CONFIG_PATH CPATH C_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH CFLAGS LDFLAGS
}

# prepare_build [PART...]: gets what the product and those parts need, as far as it can. Sets
# `toolkit` to ON, or to OFF after saying why, and `tools` if it had to turn to the pinned ones.
# Fails if not even the engine can be built.
# shellcheck disable=SC2046 # names of packages are single words
prepare_build() {
  local parts=(all "$@")
  toolkit=OFF tools=
  if [[ $(uname -m) != x86_64 ]]; then
    apt_install $(missing_packages "${parts[@]}")
    echo "The toolkit needs x86-64, so this builds the engine alone." >&2
    ! name_missing all
    return
  fi
  apt_install $(missing_packages toolkit "${parts[@]}") $(found_zydis || echo zydis)
  local lacking
  lacking=$(missing_packages toolkit "${parts[@]/demo/}" | xargs)
  if [[ -n $lacking ]] && has micromamba; then
    echo "Missing: $lacking. Building with conda-forge's packages in their place." >&2
    use_pinned_tools || true
  fi
  if name_missing all toolkit; then
    [[ -z $(missing_packages all) ]] || return 1
  elif found_zydis || zydis_sources >/dev/null; then
    toolkit=ON
  fi
  [[ $toolkit == ON ]] || echo "Going on with the engine alone." >&2
}
