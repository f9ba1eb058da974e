# Writes OUTPUT, a C++ source that holds each of FILES (separated by commas, relative to ROOT).
string(REPLACE "," ";" files "${FILES}")
set(entries "")
foreach(name IN LISTS files)
  file(READ "${ROOT}/${name}" content)
  string(APPEND entries "    {\"${name}\", R\"fxr_embedded(${content})fxr_embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"harness/base/resources.hpp\"

std::span<const fxr::Resource> fxr::all_resources() {
  static constexpr Resource kAll[] = {
${entries}  };
  return kAll;
}
")
