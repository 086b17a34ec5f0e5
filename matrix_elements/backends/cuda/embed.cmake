# cmake -DROOT=folder -DOUTPUT=file -DCOMMON=a,b -DTILED=c -DPRELUDE=d -P embed.cmake
# Writes each list of files as one C string, with #line directives that keep their names.

set(header "")
foreach(group COMMON TILED PRELUDE)
  set(text "")
  string(REPLACE "," ";" files "${${group}}")
  foreach(name IN LISTS files)
    file(READ "${ROOT}/${name}" contents)
    string(APPEND text "#line 1 \"${name}\"\n${contents}")
  endforeach()
  string(HEX "${text}" bytes)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(TOLOWER ${group} name)
  string(SHA1 hash "${text}")
  string(APPEND header "#define ${group}_HASH \"${hash}\"\n"
         "__attribute__((unused)) static const unsigned char ${name}_source[] = {${bytes}0};\n")
endforeach()
file(WRITE "${OUTPUT}" "${header}")
