# Builds an installation that needs only glibc 2.28. Source it after setup.sh, and call
# use_pinned_tools first.

build=$build/package
bundle=$build/installed/libfpe

# The commands load these, and the watched program never does. Each is FILE:PACKAGE.
bundled_libraries=(libdw.so.1:elfutils libelf.so.1:elfutils libjansson.so.4:jansson
  libz.so.1:libzlib libzstd.so.1:zstd liblzma.so.5:liblzma libbz2.so.1.0:bzip2)

# package_info NAME: prints the folder with the licences and the recipe of a pinned package.
package_info() {
  python3 -c 'import json, sys; print(json.load(sys.stdin)["extracted_package_dir"] + "/info")' \
    <"$(echo "$tools/conda-meta/$1"-[0-9]*.json)"
}

bundle_add_libraries() {
  local library private=$bundle/lib/fpe
  mkdir -p "$private"
  for library in "${bundled_libraries[@]}"; do
    install "$tools/lib/${library%:*}" "$private"
  done
  # Under its own name, a loaded copy would answer the program's request for libgomp.
  install -s --strip-program="${CC%gcc}strip" "$tools/lib/libgomp.so.1" "$private/libgomp-fpe.so.1"
  patchelf --set-soname libgomp-fpe.so.1 "$private/libgomp-fpe.so.1"
}

bundle_add_licences() {
  local library source licences=$bundle/share/doc/libfpe/licences
  mkdir -p "$licences/gcc"
  for library in "${bundled_libraries[@]}"; do
    cp -RT "$(package_info "${library#*:}")/licenses" "$licences/${library#*:}"
  done
  cp -RT "$(package_info elfutils)/recipe" "$licences/elfutils/recipe"
  cp "$(package_info binutils_impl_linux-64)/licenses/COPYING3" "$licences/elfutils"
  cp "$(package_info binutils_impl_linux-64)"/licenses/{COPYING,COPYING3} \
    "$tools/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION" "$licences/gcc"
  while read -r source; do
    install -D -m 644 "$source/LICENSE" "$licences/$(basename "${source%_*}")/LICENSE"
  done < <(zydis_sources)
  cp "$root"/packaging/bundle/{README.md,tools.txt,debian.txt} "$licences"
}

# The compiler adds its own folder to every search path, and that must go. The commands get
# DT_RPATH, which unlike DT_RUNPATH comes before a job's LD_LIBRARY_PATH and its other libelf.
bundle_set_search_paths() {
  local file path
  while read -r file; do
    path=$(patchelf --print-rpath "$file" 2>/dev/null) || continue # a script
    path=$(tr : '\n' <<<"$path" | sed -n '/^\$ORIGIN/p' | paste -sd :)
    [[ $file != "$bundle"/bin/* ]] || path=\$ORIGIN/../lib/fpe${path:+:$path}
    patchelf --force-rpath --set-rpath "$path" "$file"
    [[ -n $path ]] || patchelf --remove-rpath "$file"
  done < <(find "$bundle/bin" "$bundle/lib" -type f \( -path "$bundle/bin/*" -o -name '*.so*' \))
}

# Leaves the installation in $bundle.
bundle_build() {
  zydis_sources >/dev/null
  # --as-needed: each library that a preload names costs every process some 50 microseconds.
  build_project -DFPE_BUNDLE=ON -DFPE_SYSTEM_ZYDIS=OFF -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_C_FLAGS_RELEASE="-O2 -DNDEBUG '-ffile-prefix-map=$root/=' '-ffile-prefix-map=$cache/='" \
    -DCMAKE_{EXE,SHARED,MODULE}_LINKER_FLAGS="-Wl,--as-needed,-z,defs"
  rm -rf "$bundle"
  umask 022
  cmake --install "$build" --prefix "$bundle" >/dev/null
  bundle_add_libraries
  bundle_add_licences
  bundle_set_search_paths
  chmod -R a+rX,go-w "$bundle"
}
