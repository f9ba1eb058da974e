include(plain_library)
fxreduce_find_library(Minizip minizip/unzip.h minizip)
