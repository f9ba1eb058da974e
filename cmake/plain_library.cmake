# Finds a plain library and defines NAME::NAME, for packages whose distributions ship no CMake
# config, or one that offers only the shared library.
include(FindPackageHandleStandardArgs)

macro(fxreduce_find_library name header library)
  find_path(${name}_INCLUDE_DIR ${header})
  if(FXREDUCE_STATIC)
    find_library(${name}_LIBRARY NAMES lib${library}.a ${library})
  else()
    find_library(${name}_LIBRARY ${library})
  endif()
  find_package_handle_standard_args(${name} REQUIRED_VARS ${name}_LIBRARY ${name}_INCLUDE_DIR)
  if(${name}_FOUND AND NOT TARGET ${name}::${name})
    add_library(${name}::${name} UNKNOWN IMPORTED)
    set_target_properties(${name}::${name} PROPERTIES
      IMPORTED_LOCATION "${${name}_LIBRARY}"
      INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
  endif()
endmacro()
