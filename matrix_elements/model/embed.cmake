# cmake -DFILES=a.py,b.py -DOUTPUT=file -P embed.cmake
# Writes each file's text as NAME_source, EMBEDDED_FILES with each name and text, and EMBEDDED_HASH.

string(REPLACE "," ";" files "${FILES}")
set(header "")
set(list "")
foreach(path IN LISTS files)
  get_filename_component(name "${path}" NAME_WE)
  file(READ "${path}" bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND header "static const unsigned char ${name}_source[] = {${bytes}0};\n")
  string(APPEND list " \"${name}\", (const char *)${name}_source,")
endforeach()
string(SHA1 hash "${header}")
file(WRITE "${OUTPUT}" "${header}#define EMBEDDED_HASH \"${hash}\"\n#define EMBEDDED_FILES${list}\n")
