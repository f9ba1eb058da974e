# Level 2: when compiling or running fails, minify. Results are not compared with eager.
version: 1
accuracy: off
reduce: true
keep_bundle: false
