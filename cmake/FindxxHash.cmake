include(plain_library)
fxreduce_find_library(xxHash xxhash.h xxhash)
