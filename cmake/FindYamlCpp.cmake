include(plain_library)
fxreduce_find_library(YamlCpp yaml-cpp/yaml.h yaml-cpp)
