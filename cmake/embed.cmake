# Writes OUTPUT, a C++ source that holds each of FILES (separated by commas, relative to ROOT),
# the helpers.json of the current folder, and the headers of nlohmann_json from JSON_INCLUDE_DIR.
string(REPLACE "," ";" files "${FILES}")
set(entries "")
function(embed name path)
  file(READ "${path}" content)
  set(entries "${entries}    {\"${name}\", R\"fxr_embedded(${content})fxr_embedded\"sv},\n" PARENT_SCOPE)
endfunction()
foreach(name IN LISTS files)
  embed(${name} "${ROOT}/${name}")
endforeach()
embed(helpers.json helpers.json)
file(GLOB_RECURSE headers RELATIVE "${JSON_INCLUDE_DIR}" "${JSON_INCLUDE_DIR}/nlohmann/*.hpp")
foreach(name IN LISTS headers)
  embed(harness/workers/libtorch/include/${name} "${JSON_INCLUDE_DIR}/${name}")
endforeach()
file(WRITE "${OUTPUT}" "#include \"harness/base/resources.hpp\"

std::span<const fxr::Resource> fxr::all_resources() {
  using namespace std::literals;
  static constexpr Resource kAll[] = {
${entries}  };
  return kAll;
}
")
