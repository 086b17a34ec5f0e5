# cmake -DFOLDER=folder -DMODULES=a,b -DOUTPUT=file -P embed.cmake
# Writes READER_MODULES: each Python module's name and source, as C strings.

string(REPLACE "," ";" modules "${MODULES}")
set(header "")
set(list "")
foreach(name IN LISTS modules)
  file(READ "${FOLDER}/${name}.py" bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND header "static const unsigned char ${name}_source[] = {${bytes}0};\n")
  string(APPEND list " \"${name}\", (const char *)${name}_source,")
endforeach()
string(SHA1 hash "${header}")
file(WRITE "${OUTPUT}" "${header}#define READER_HASH \"${hash}\"\n#define READER_MODULES${list}\n")
