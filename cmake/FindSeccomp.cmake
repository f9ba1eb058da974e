include(plain_library)
fxreduce_find_library(Seccomp seccomp.h seccomp)
